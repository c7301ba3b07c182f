name: mosaic
version: 0.1.0
abi: "1.1"
summary: mosaic and scale jitter

components:
  - kind: transform
    name: mosaic
    roles: [object_masks]
    summary: fills input_size with one image or with four, each at a random scale and place, on grey
    options:
      chance: {type: float, default: 0.5, min: 0, max: 1, help: how often three other samples join this one}
      zoom: {type: float_list, default: [0.6, 1.5], min: 0.05, max: 8, help: "the least and the greatest scale, against the one at which an image fills the input"}
      letterbox: {type: bool, default: false, help: "keep each image's shape; set it as for resize"}
