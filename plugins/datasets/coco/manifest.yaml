name: coco
version: 0.1.0
abi: "1.0"
summary: boxes in COCO's JSON

components:
  - kind: dataset
    name: coco
    overlay: box_overlays
    summary: >-
      annotations/instances_SPLIT.json with images in SPLIT/ or images/; or
      SPLIT/_annotations.coco.json beside its images; or one JSON file
