name: synthetic_instances
version: 0.1.0
abi: "1.1"
summary: generated images of overlapping shapes on clutter

components:
  - kind: dataset
    name: synthetic_instances
    overlay: box_overlays
    summary: one to four ellipses, rectangles and triangles, which hide parts of each other, with a mask for each
    options:
      size: {type: int, default: 256, min: 32, max: 4096, help: the images' side}
      train: {type: int, default: 400, min: 1, max: 10000000, help: images to train on}
      val: {type: int, default: 48, min: 0, max: 10000000, help: images to validate on}
      test: {type: int, default: 100, min: 0, max: 10000000, help: images that training never sees}
