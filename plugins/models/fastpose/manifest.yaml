name: fastpose
version: 0.1.0
abi: "1.0"
summary: AlphaPose's FastPose, with or without deformable convolutions

components:
  - kind: model
    name: fastpose
    summary: a map for each joint, at a quarter of the input's size
    options:
      depth: {type: int, default: 50, help: "of the ResNet: 50, 101 or 152"}
      width: {type: int, default: 128, min: 8, max: 1024, help: the channels before the last convolution}
      deformable_stages: {type: int_list, min: 1, max: 4, help: "the stages, from 1, whose 3x3 convolutions are deformable; AlphaPose uses 2,3,4"}
      deformable_groups: {type: int, default: 1, min: 1, max: 64, help: how many sets of offsets each has}
      modulated: {type: bool, default: false, help: also learn a scale for each tap}
