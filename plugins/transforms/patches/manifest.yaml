name: patches
version: 0.1.0
abi: "1.0"
summary: foreground-balanced crops with an elastic and affine warp

components:
  - kind: transform
    name: patches
    summary: chooses a crop, and samples it from the whole image through one warped grid for image and mask
    options:
      size: {type: int_list, default: [-1], min: -1, max: 65536, help: "for each axis as z, y, x, or one for all; -1 is the whole axis"}
      foreground: {type: float, default: 0.5, min: 0, max: 1, help: the chance that a crop is centred on a labelled voxel}
      warp: {type: float, default: 0.8, min: 0, max: 1, help: the chance of the warp that the options below describe}
      sigma: {type: float_list, default: [10, 50], min: 2, max: 10000, help: "the range of the elastic field's smoothness, in voxels"}
      magnitude: {type: float_list, default: [600, 1200], min: 0, max: 1000000, help: "the range of its strength, in MONAI's units"}
      degrees: {type: float, default: 15, min: 0, max: 180, help: the largest rotation about each axis}
      shear: {type: float, default: 0.174533, min: 0, max: 0.45, help: the largest shear of each axis by each other}
      shift: {type: float, default: 0.05, min: 0, max: 1, help: "the largest translation, as a share of the crop"}
      scale: {type: float, default: 0.2, min: 0, max: 0.9, help: each axis is scaled by 1 plus or minus up to this}
      rotation_chance: {type: float, default: 1, min: 0, max: 1, help: the chance that a warp rotates}
      zoom: {type: float_list, default: [1], min: 0.1, max: 10, help: "the range of one factor for all axes; above 1 shrinks what is seen"}
      zoom_chance: {type: float, default: 1, min: 0, max: 1, help: the chance that a warp zooms}
      millimetres: {type: bool, default: false, help: "rotate and shear in millimetres, so that shapes stay true where voxels are no cubes; shifts are then whole voxels"}
      in_plane: {type: bool, default: false, help: "in a volume, rotate and zoom only within slices: thick ones, or else those across the crop's shortest side"}
