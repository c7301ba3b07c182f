# SSD-ResNet34 on BCCD's blood cells, from random weights, on a CPU. docs/results.md has its scores.
#   toolkit-train --plugin ssd_resnet34 --config data/recipes/bccd.yaml --data PATH/TO/BCCD
plugin: ssd_resnet34
backbone: none
input_size: [192, 256] # the photos' own 3:4

# The set is small, so all of trainval is trained on, and the last weights are the result.
data: {train_split: trainval, val_split: none}

# Every photo has the same magnification and stain, and no way up.
transforms:
  crop: off
  color: off
  flip: {vertical: 0.5}

codec:
  # Platelets, red cells and white cells are about 0.08, 0.22 and 0.42 of a photo's height.
  scales: [0.085, 0.2, 0.34, 0.5, 0.7, 0.88]

train: {epochs: 14, batch_size: 4, clip_norm: 10}
optimizer: {lr: 0.02, weight_decay: 5e-4}
schedule: {warmup_epochs: 1}
