name: label_images
version: 0.1.0
abi: "1.1"
summary: images with a label image that has one value for each object

components:
  - kind: dataset
    name: label_images
    overlay: box_overlays
    roles: [object_masks]
    # It takes masks/ only if their values are plainly objects, and not classes.
    priority: 1
    summary: >-
      images/ beside instances/, masks/ or labels/, paired by file stem; or NAME_masks beside each
      image NAME, as Cellpose has them; alone, or in folders named for splits
