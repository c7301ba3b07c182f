name: unet_planner
version: 0.1.0
abi: "1.1"
summary: plans a U-Net's training for volumes, and for images with masks of several classes

components:
  - kind: planner
    name: unet_planner
    summary: spacing, normalisation, patch, stages, augmentation, batch, rate and length
    plans: [nnunet, unet_pipe]
    like: [nnunet, nnunet-resenc-m, nnunet-resenc-l, nnunet-resenc-xl]
