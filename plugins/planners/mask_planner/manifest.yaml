name: mask_planner
version: 0.1.0
abi: "1.1"
summary: plans PraNet's training for images with binary masks

components:
  - kind: planner
    name: mask_planner
    summary: the backbone, the input size, augmentation, batch, rate and length
    plans: [pranet]
