name: nnunet
version: 0.1.0
abi: "1.1"
summary: nnU-Net's networks, for volumes and pictures with any number of classes

components:
  - kind: model
    name: nnunet
    summary: logits of the background and each class; 2D or 3D, as the data is
    options:
      encoder: {type: string, default: plain, choices: [plain, residual], help: "stages of convolutions, or of residual blocks"}
      features: {type: int_list, default: [32, 64, 128, 256, 320], min: 1, max: 1024, help: "each stage's width; there are from 2 to 10 stages"}
      strides: {type: int_list, min: 1, max: 4, help: "one for each stage, or for each axis of each stage in turn; by default 1 and then 2"}
      kernels: {type: int_list, min: 1, max: 7, help: "likewise, and odd; by default 3"}
      blocks: {type: int_list, min: 1, max: 16, help: "each encoder stage's convolutions or residual blocks; by default 2, or 1, 3, 4, 6, 6, ..."}
      decoder_blocks: {type: int_list, min: 1, max: 16, help: "each decoder level's convolutions, from the coarsest; by default 2, or 1 after a residual encoder"}
      norm: {type: string, default: instance, choices: [instance, batch], help: after each convolution}
      deep_supervision: {type: bool, default: true, help: "in training, the coarser levels give logits too"}
      slices: {type: bool, default: false, help: "a 2D network, which takes each slice of a volume by itself"}
      regions: {type: bool, help: "a sigmoid for each class, so that classes may overlap; by default, if the dataset has regions"}
      background_logit: {type: float, default: 0, min: 0, max: 20, help: "a constant lead of the background over each class, which suits rare ones"}
      extra_channels: {type: int, default: 0, min: 0, max: 1024, help: "those that a transform adds to the image's, as in a cascade"}
    description:
      axes: 3
      channels: 1
      classes: [foreground]
      free_options: [model.deep_supervision]
      statistics: {intensity: [{method: none}]}

recipe:
  transforms:
    reorient: {}
    resample: {}
    intensity: {}
    pad: {}
    class_locations: {when: train}
    patches: {when: train, size: [64]}
    # Mirroring would swap a left organ for a right one, so this does nothing until it is set.
    flip: {when: train, horizontal: 0}
  model: {use: nnunet}
  codec: {use: class_masks}
  loss: {use: dice_ce}
  metrics: {label_scores: {}}
  writer: {use: label_files}
  overlay: {use: mask_overlays}
  data: {cache: 4096, disk_cache: true}
  train: {epochs: 100, epoch_samples: 500, batch_size: 2, clip_norm: 12}
  optimizer: {name: sgd, lr: 0.01, momentum: 0.99, nesterov: true, weight_decay: 3e-5}
  schedule: {name: poly}
  eval: {select: dice, every: 5, batch_size: 1, overlap: 0.5, spread_windows: true, resample_logits: true, postprocessing: largest_component}

demo:
  dataset: {use: synthetic_volumes}
  transforms: {patches: {size: [-1]}}
  model: {features: [8, 16, 32, 64]}
  train: {epochs: 6, epoch_samples: 0}
  optimizer: {momentum: 0.9, lr: 0.05}
  eval: {every: 2}
