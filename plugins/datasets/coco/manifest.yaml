name: coco
version: 0.2.0
abi: "1.1"
summary: boxes and outlines in COCO's JSON

components:
  - kind: dataset
    name: coco
    overlay: box_overlays
    summary: >-
      annotations/instances_SPLIT.json with images in SPLIT/ or images/; or
      SPLIT/_annotations.coco.json beside its images; or result.json beside images/; or
      annotations.json beside JPEGImages/; or one JSON file
    options:
      overhang: {type: float, default: 0.05, min: 0, help: "a box may pass its image's edge by this share of the image, and is clipped"}
      background_class: {type: bool, default: false, help: "take a category such as _background_ for a class"}
