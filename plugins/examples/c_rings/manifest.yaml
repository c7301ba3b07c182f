name: c_rings
version: 0.1.0
abi: "1.0"
summary: a dataset and a loss for binary segmentation, in plain C

components:
  - kind: dataset
    name: rings
    summary: generated images of a ring on noise, with its mask
    overlay: mask_overlays
    options:
      size: {type: int, default: 64, min: 16, max: 1024, help: the images' side}
      train: {type: int, default: 200, min: 1, max: 1000000, help: images to train on}
      val: {type: int, default: 16, min: 1, max: 1000000, help: images to validate on}
  - kind: loss
    name: weighted_bce
    summary: binary cross entropy for each of the model's maps, averaged over pixels
    options:
      foreground: {type: float, default: 3, min: 0, help: how many background pixels one of the foreground weighs}
