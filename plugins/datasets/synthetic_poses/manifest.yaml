name: synthetic_poses
version: 0.1.0
abi: "1.0"
summary: generated stick figures

components:
  - kind: dataset
    name: synthetic_poses
    overlay: pose_overlays
    summary: one figure of four joints in each image, each joint of its own colour
    options:
      size: {type: int, default: 128, min: 32, max: 4096, help: the images' side}
      train: {type: int, default: 240, min: 1, max: 10000000, help: images to train on}
      val: {type: int, default: 32, min: 0, max: 10000000, help: images to validate on}
      test: {type: int, default: 64, min: 0, max: 10000000, help: images that training never sees}
