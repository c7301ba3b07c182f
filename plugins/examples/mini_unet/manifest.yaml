name: mini_unet
version: 0.1.0
abi: "1.0"
summary: a U-Net of three levels, for binary segmentation

components:
  - kind: model
    name: mini_unet
    options:
      width: {type: int, default: 16, min: 1, max: 1024, help: the channels of the first level}
    description: {input_size: [128, 128], channels: 3, classes: [foreground]}

recipe:
  input_size: [128, 128]
  transforms:
    resize: {}
    flip: {when: train}
    normalize: {}
  model: {use: mini_unet}
  codec: {use: binary_mask}
  loss: {use: structure_loss}
  metrics: {mask_scores: {}}
  writer: {use: mask_files}
  overlay: {use: mask_overlays}
  train: {epochs: 20, batch_size: 8}
  optimizer: {name: adam, lr: 0.01}
  schedule: {name: cosine}
  eval: {select: dice}

demo:
  dataset: {use: synthetic_masks, size: 64}
  input_size: [64, 64]
  train: {epochs: 3}
