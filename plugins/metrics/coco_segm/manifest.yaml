name: coco_segm
version: 0.1.0
abi: "1.1"
summary: COCO's average precision and recall for objects' masks

components:
  - kind: metric
    name: coco_segm
    summary: the twelve figures of coco_bbox, by the overlap of masks; beside other metrics, with segm_ before their names
