name: simplepose
version: 0.1.0
abi: "1.0"
summary: the simple baseline for poses, a ResNet and three transposed convolutions

components:
  - kind: model
    name: simplepose
    summary: a map for each joint, at a quarter of the input's size
    options:
      depth: {type: int, default: 50, help: "of the ResNet: 50, 101 or 152"}
      widths: {type: int_list, default: [256, 256, 256], min: 1, max: 4096, help: of the transposed convolutions}
