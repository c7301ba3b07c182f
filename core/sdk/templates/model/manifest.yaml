name: my_plugin
version: 0.1.0
abi: "1.0"
summary: a small network for binary segmentation

components:
  - kind: model
    name: my_plugin
    options:
      width: {type: int, default: 16, min: 1, max: 1024, help: the channels of each layer}
    description: {input_size: [128, 128], channels: 3, classes: [foreground]}

# What --plugin my_plugin starts from. toolkit-plugins list shows the other components that it could name.
recipe:
  input_size: [128, 128]
  transforms:
    resize: {}
    flip: {when: train}
    normalize: {}
  model: {use: my_plugin}
  codec: {use: binary_mask}
  loss: {use: structure_loss}
  metrics: {mask_scores: {}}
  writer: {use: mask_files}
  overlay: {use: mask_overlays}
  train: {epochs: 20, batch_size: 8}
  optimizer: {name: adam, lr: 0.01}
  schedule: {name: cosine}
  eval: {select: dice}

# Changes to it for a run without --data.
demo:
  dataset: {use: synthetic_masks, size: 64}
  input_size: [64, 64]
  train: {epochs: 3}
