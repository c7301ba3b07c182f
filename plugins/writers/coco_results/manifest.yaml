name: coco_results
version: 0.1.0
abi: "1.0"
summary: writes detections in COCO's results format

components:
  - kind: writer
    name: coco_results
    summary: predictions.json, and for labelled samples truth.json; objects' masks are run lengths
