name: rust_dice
version: 0.1.0
abi: "1.0"
summary: a loss for binary segmentation, in Rust

components:
  - kind: loss
    name: soft_dice
    summary: 1 - Dice for each of the model's maps, averaged over images
    options:
      smooth: {type: float, default: 1, min: 0.000001, help: added to both sides of the fraction}
