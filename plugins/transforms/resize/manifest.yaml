name: resize
version: 0.1.0
abi: "1.1"
summary: stretches a sample to the network's input size

components:
  - kind: transform
    name: resize
    deterministic: true
    summary: to input_size, bilinear, aspect ratio not kept
    options:
      antialias: {type: bool, default: false, help: "widen the filter when shrinking, as Pillow does; OpenCV does not"}
      soft_masks: {type: bool, default: false, help: "filter a binary mask like the image, to values from 0 to 1"}
      draft: {type: bool, default: true, help: "in training, decode a large JPEG file at a reduced scale, of at least twice the size"}
