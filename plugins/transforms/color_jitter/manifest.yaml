name: color_jitter
version: 0.1.0
abi: "1.1"
summary: changes brightness, contrast and saturation at random

components:
  - kind: transform
    name: color_jitter
    roles: [object_masks]
    summary: the three changes in random order, on levels from 0 to 255; only RGB has a saturation
    options:
      brightness: {type: float, default: 0.4, min: 0, max: 1, help: its factor is drawn from 1 - this to 1 + this}
      contrast: {type: float, default: 0.4, min: 0, max: 1, help: likewise}
      saturation: {type: float, default: 0.4, min: 0, max: 1, help: likewise}
