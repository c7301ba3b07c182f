name: voc_map
version: 0.1.0
abi: "1.0"
summary: Pascal VOC's mean average precision for boxes

components:
  - kind: metric
    name: voc_map
    summary: mAP over all points, as from 2010, and mAP07 over eleven
    options:
      iou: {type: float, default: 0.5, min: 0.01, max: 1, help: the overlap that a detection must reach}
      inclusive: {type: bool, default: false, help: "add a pixel to every width and height, for boxes that stop short of their last one"}
