name: pose_planner
version: 0.1.0
abi: "1.1"
summary: plans a pose network's training from its keypoints and the machine

components:
  - kind: planner
    name: pose_planner
    summary: the model, its weights, the crop, augmentation, batch, rate and length, and whether a detector is trained too
    plans: [fastpose, fastpose_duc, hrnet, simplepose, vitpose]
