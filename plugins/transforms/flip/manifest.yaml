name: flip
version: 0.1.0
abi: "1.1"
summary: mirrors a sample at random

components:
  - kind: transform
    name: flip
    roles: [object_masks]
    summary: mirrors images, masks, boxes and objects' masks
    options:
      horizontal: {type: float, default: 0.5, min: 0, max: 1, help: the chance of swapping left and right}
      vertical: {type: float, default: 0, min: 0, max: 1, help: the chance of swapping top and bottom}
      depth: {type: float, default: 0, min: 0, max: 1, help: "for volumes, the chance of reversing the slices"}
      swap: {type: int_list, min: 1, max: 254, help: "pairs of a mask's class ids, from 1, that trade places when left and right do"}
