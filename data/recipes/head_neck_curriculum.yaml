# LAMP's three stages for nine head-and-neck organs, as one run: small crops, large crops, and
# whole volumes.
#   toolkit-train --plugin unet_pipe --config data/recipes/head_neck_curriculum.yaml --data PATH/TO/HaN
plugin: unet_pipe
model: {n_feat: 128}
optimizer: {lr: 0.001}

transforms: {patches: {size: 64}}
train: {epochs: 6300, batch_size: 16, one_source: true}

phases:
  large_crops:
    after: 4800
    transforms: {patches: {size: 128}}
    train: {batch_size: 4}
  whole_volumes:
    after: 6000
    transforms: {patches: {size: -1}}
    train: {batch_size: 1}
