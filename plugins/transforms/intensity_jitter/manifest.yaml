name: intensity_jitter
version: 0.1.0
abi: "1.1"
summary: varies a normalised image as scanners do

components:
  - kind: transform
    name: intensity_jitter
    roles: [object_masks]
    summary: nnU-Net's noise, blur, brightness, contrast, low resolution and gamma, each by its chance
    options:
      noise: {type: float, default: 0.1, min: 0, max: 1, help: "Gaussian, of a deviation up to 0.1"}
      blur: {type: float, default: 0.2, min: 0, max: 1, help: "of half the channels, by a sigma of 0.5 to 1 voxel"}
      brightness: {type: float, default: 0.15, min: 0, max: 1, help: a factor from 0.75 to 1.25}
      contrast: {type: float, default: 0.15, min: 0, max: 1, help: "the same about the mean, within the former range"}
      low_resolution: {type: float, default: 0.25, min: 0, max: 1, help: "of half the channels, down to half; thick slices are spared"}
      gamma: {type: float, default: 0.3, min: 0, max: 1, help: "an exponent from 0.7 to 1.5; a third as often, also of the inverted image"}
      keep_zeros: {type: bool, default: false, help: "what is exactly 0 stays so, as around a skull-stripped brain"}
