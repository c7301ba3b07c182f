name: coco_keypoints
version: 0.1.0
abi: "1.0"
summary: COCO's average precision for poses

components:
  - kind: metric
    name: coco_keypoints
    summary: the ten figures of pycocotools, by object keypoint similarity
    options:
      skeleton: {type: string, help: "for --truth: the skeleton whose sigmas count; by default the built-in one that fits"}
