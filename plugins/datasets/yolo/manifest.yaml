name: yolo
version: 0.2.0
abi: "1.1"
summary: boxes and outlines in YOLO's text files

components:
  - kind: dataset
    name: yolo
    overlay: box_overlays
    summary: >-
      data.yaml, images/ and labels/, with a line of "class x y width height" or
      "class x1 y1 x2 y2 ..." for each object, as
      Ultralytics, Roboflow, CVAT and Label Studio write them
    options:
      overhang: {type: float, default: 0.05, min: 0, help: "a box may pass its image's edge by this share of the image, and is clipped"}
      by_name: {type: bool, default: true, help: "the classes.txt nearest to a label file names its numbers; if false, one list serves for all"}
