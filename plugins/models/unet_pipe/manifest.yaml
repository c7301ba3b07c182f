name: unet_pipe
version: 0.1.0
abi: "1.0"
summary: the U-Net of LAMP, for volumes and pictures with any number of classes

components:
  - kind: model
    name: unet_pipe
    summary: logits of the background and each class; 2D or 3D, as the data is
    options:
      n_feat: {type: int, default: 32, min: 2, max: 1024, help: the width of the first block}
      depth: {type: int, default: 4, min: 1, max: 8, help: "how often the size is halved after the stem; sizes are multiples of 2^(depth + 1)"}
      norm: {type: string, default: batch, choices: [batch, instance, group], help: the last two do not depend on the batch}
      groups: {type: int, default: 8, min: 1, max: 1024, help: for group norm; it must divide n_feat}
    description:
      axes: 3
      channels: 1
      classes: [BrainStem, Chiasm, Mandible, OpticNerve_L, OpticNerve_R, Parotid_L, Parotid_R, Submandibular_L, Submandibular_R]
      statistics: {intensity: [{method: none}]}

recipe:
  transforms:
    reorient: {}
    resample: {}
    intensity: {}
    pad: {}
    patches: {when: train}
    # Mirroring would swap a left organ for a right one, so this does nothing until it is set.
    flip: {when: train, horizontal: 0}
  model: {use: unet_pipe}
  codec: {use: class_masks}
  loss: {use: dice_focal}
  metrics: {label_scores: {}}
  writer: {use: label_files}
  overlay: {use: mask_overlays}
  data: {cache: 4096}
  train: {epochs: 150, batch_size: 1, drop_last: false}
  optimizer: {name: rmsprop, lr: 5e-4}
  eval: {select: dice, best_per_class: dice, every: 10, batch_size: 1, whole_limit: 16777216}

demo:
  dataset: {use: synthetic_volumes}
  model: {n_feat: 16, depth: 2}
  train: {epochs: 6, batch_size: 2}
  optimizer: {lr: 0.002}
  schedule: {name: cosine}
  eval: {every: 2}

aliases:
  n_feat: {key: model.n_feat, help: the width of the first block}
  crop_size:
    key: transforms.patches.size
    values: {"-1,-1,-1": {transforms.patches.size: [-1]}}
    otherwise: {train.one_source: true}
    help: "z,y,x of the crops, which all come from one volume in each step; -1,-1,-1 for whole volumes"
  bs: {key: train.batch_size, help: the same as --batch-size}
  ep: {key: train.epochs, help: the same as --epochs}
  optimizer:
    values: {rmsprop: {optimizer.name: rmsprop}, momentum: {optimizer.name: sgd, optimizer.momentum: 0.9}}
    help: rmsprop or momentum
  pretrain: {key: weights, help: the same as --weights}
