name: fastpose_duc
version: 0.1.0
abi: "1.0"
summary: AlphaPose's FastPose with deeper upsampling

components:
  - kind: model
    name: fastpose_duc
    summary: a map for each joint, at a quarter of the input's size
    options:
      depth: {type: int, default: 50, help: "of the ResNet: 50, 101 or 152"}
      trunk: {type: string, default: shuffle, choices: [shuffle, se, plain], help: "se gates each stage, and shuffle also strides by unshuffling"}
      convolutions: {type: int_list, default: [4, 2, 1], min: 1, max: 64, help: in each of the three upsampling stages}
