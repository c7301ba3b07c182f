# The U-Net on the Medical Segmentation Decathlon's hippocampus MR, in minutes on two CPU cores.
#   toolkit-train --plugin unet_pipe --config data/recipes/hippocampus.yaml --data PATH/TO/Task04
plugin: unet_pipe

# The last 40 cases by number are the split "test". The rest is trained on, and the last weights
# are the result.
dataset: {use: decathlon, test_last: 40}
data: {val_split: none}

# The volumes are about 35 x 50 x 35, so three levels see all of one.
model: {n_feat: 16, depth: 3}
transforms:
  patches: {size: [32, 48, 32], degrees: 10, shear: 0.05, scale: 0.1, sigma: [6, 12], magnitude: [0, 150]}
  # Each side's hippocampus is a case of its own, with the same two labels.
  flip: {horizontal: 0.5}

train: {epochs: 60, batch_size: 4, drop_last: true}
optimizer: {name: adamw, lr: 0.003, weight_decay: 0.01}
schedule: {name: cosine, warmup_epochs: 2}
