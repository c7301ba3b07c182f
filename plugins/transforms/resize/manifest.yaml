name: resize
version: 0.1.0
abi: "1.1"
summary: brings a sample to the network's input size

components:
  - kind: transform
    name: resize
    roles: [object_masks]
    deterministic: true
    summary: to input_size, bilinear, by default without keeping its shape
    options:
      antialias: {type: bool, default: false, help: "widen the filter when shrinking, as Pillow does; OpenCV does not"}
      floats: {type: bool, default: false, help: "leave an 8-bit image unrounded after the filter"}
      soft_masks: {type: bool, default: false, help: "filter a binary mask like the image, to values from 0 to 1"}
      draft: {type: bool, default: true, help: "in training, decode a large JPEG file at a reduced scale, of at least twice the size"}
      letterbox: {type: bool, default: false, help: "keep the shape, and fill the right or the bottom with grey"}
      sides: {type: int_list, min: 1, max: 65536, help: "without input_size: what the shorter side becomes, and the most for the longer"}
