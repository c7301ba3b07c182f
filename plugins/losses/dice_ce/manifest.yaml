name: dice_ce
version: 0.1.0
abi: "1.1"
summary: nnU-Net's loss, Dice and cross entropy with deep supervision

components:
  - kind: loss
    name: dice_ce
    summary: over a softmax, or for regions over sigmoids; the last output counts most, and each one before it half as much as the next
    options:
      batch_dice: {type: bool, default: false, help: "take each class's Dice over the whole batch, not for each sample"}
