# PraNet on a few hundred Kvasir-SEG images, on a CPU. docs/results.md has its scores.
#   toolkit-train --plugin pranet --config data/recipes/kvasir.yaml --data PATH/TO/KVASIR
plugin: pranet
model: {trunk: resnet50}
input_size: [224, 224]

# The set is small, so all of it is trained on, and the last weights are the result.
data: {val_split: none}

transforms:
  flip: {horizontal: 0.5, vertical: 0.5}
  rotate: {degrees: 45}
  color: {brightness: 0.2, contrast: 0.2, saturation: 0.2}

train:
  epochs: 26
  batch_size: 5
  # One scale, since three take three times as long.
  scales: [1]
  # Leaving the first layers alone saves time.
  freeze: [resnet.conv1, resnet.layer1]

# Three of the four maps end in batch norm, whose scale and shift need a high rate to get anywhere
# in so few steps. The backbone does not.
optimizer: {lr: 0.0025, backbone_lr_factor: 0.15}
schedule: {name: cosine, warmup_epochs: 1}
