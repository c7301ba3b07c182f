name: image_masks
version: 0.1.0
abi: "1.0"
summary: images with masks of one class or several

components:
  - kind: dataset
    name: image_masks
    overlay: mask_overlays
    summary: >-
      images/ and masks/, paired by file stem; alone, in folders named for splits, or in
      TrainDataset/ and TestDataset/SET/; or JPEGImages/ and SegmentationClass/
    options:
      threshold: {type: int, min: 0, max: 254, help: "a mask's foreground is what is brighter; by default its colours decide"}
      ignore: {type: int, help: "the mask value that counts for no loss or score; among class ids, 255 by default"}
      by_name: {type: bool, default: true, help: "also take the classes from class_names.txt, and from each split's own list"}
