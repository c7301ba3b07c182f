name: rotate
version: 0.1.0
abi: "1.0"
summary: turns images and masks at random

components:
  - kind: transform
    name: rotate
    summary: about the centre, at the same size, with zeros in the corners
    options:
      degrees: {type: float, default: 15, min: 0, max: 180, help: the largest angle in either direction}
      chance: {type: float, default: 0.5, min: 0, max: 1, help: how often a sample is turned}
