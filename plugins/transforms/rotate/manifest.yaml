name: rotate
version: 0.1.0
abi: "1.1"
summary: turns, scales and shifts images and masks at random

components:
  - kind: transform
    name: rotate
    roles: [object_masks]
    summary: about the centre, at the same size, with zeros where the original ends; boxes only with their objects' masks
    options:
      degrees: {type: float, default: 15, min: 0, max: 180, help: the largest angle in either direction}
      zoom: {type: float, default: 1, min: 1, max: 8, help: the scale is drawn from 1 / this to this}
      shift: {type: float, default: 0, min: 0, max: 0.5, help: "the largest move of the centre, as a share of each side"}
      chance: {type: float, default: 0.5, min: 0, max: 1, help: how often a sample is moved}
