name: pose_crop
version: 0.1.0
abi: "1.0"
summary: cuts out each person for a pose network

components:
  - kind: transform
    name: pose_crop
    summary: a sample for each box, or without boxes for the whole image; but for the first, the options apply only in training
    options:
      unbiased: {type: bool, default: false, help: "put the centres of the crop's outer pixels on the window's edges, as ViTPose does"}
      flip: {type: float, default: 0.5, min: 0, max: 1, help: "the chance of mirroring, if the skeleton knows its left and right"}
      degrees: {type: float, default: 40, min: 0, max: 180, help: "the deviation of the rotation, which 60% of crops get"}
      scale: {type: float, default: 0.3, min: 0, max: 0.9, help: "the deviation of the scale, and its bound"}
      half_body: {type: float, default: 0, min: 0, max: 1, help: the chance of cropping the upper or the lower body}
      half_body_joints: {type: int, default: 8, min: 0, help: "for that, more joints than this must be labelled"}
      jitter: {type: bool, default: false, help: "disturb the box as a detector would (AlphaPose's DPG)"}
