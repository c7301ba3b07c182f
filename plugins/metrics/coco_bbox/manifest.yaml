name: coco_bbox
version: 0.1.0
abi: "1.0"
summary: COCO's average precision and recall for boxes

components:
  - kind: metric
    name: coco_bbox
    summary: AP, AP50, AP75, APs, APm, APl, AR1, AR10, AR100, ARs, ARm and ARl
    options:
      compat_images: {type: bool, default: false, help: "as MindSpore's SSD script: leave out the images that have a crowd or no object"}
