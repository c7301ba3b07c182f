name: resample
version: 0.1.0
abi: "1.0"
summary: brings volumes to one voxel size

components:
  - kind: transform
    name: resample
    deterministic: true
    summary: by default linear for images and nearest for masks; samples without a known spacing stay as they are
    options:
      spacing: {type: float_list, min: 1e-6, help: "millimetres along the patient's z, y and x, or one for all; by default the training data's median"}
      grid_spacing: {type: float_list, min: 0, help: "in its place, along the sample's own three axes; 0 leaves an axis as it is"}
      order: {type: string, default: linear, choices: [linear, cubic], help: "cubic is nnU-Net's way: splines for images, a vote for masks, and the nearest of thick slices"}
