name: pose_overlays
version: 0.1.0
abi: "1.0"
summary: draws skeletons on their images

components:
  - kind: writer
    name: pose_overlays
    summary: overlays/NAME.jpg; of each pair of joints, the first is green and the second orange; the truth, if known, is white
    options:
      joint_threshold: {type: float, default: 0.3, help: joints that score no higher are not drawn}
