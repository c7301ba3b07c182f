plugin: unet_pipe
seed: 1
deterministic: false
device: cpu
device_index: 0
devices: []
threads: 1
kernels: fast
workers: 2
input_size: []
backbone: none
weights: ~
data:
  path: /srv/frozen/unet/data
  shards: ~
  classes: []
  train_split: train
  val_split: auto
  val_fraction: 0.2
  fold: ~
  group_pattern: ~
  group_csv: ~
  boxes: ~
  cache: 4096
  skip_bad: false
train:
  epochs: 1
  batch_size: 2
  one_source: true
  accumulate: 1
  drop_last: false
  scales: []
  scale_multiple: 1
  clip_value: 0.0
  clip_norm: 0.0
  freeze: []
  skip_weights: []
  strict_weights: false
  epochs_done: 0
precision:
  amp: false
  type: auto
  level: O2
  loss_scale: auto
ema:
  enabled: false
  decay: 0.9999
parallel:
  nproc: 1
  sync_norm: false
  pipeline: 1
  micro_batches: 1
  recompute: auto
  order: fill_drain
  deferred_norm: false
  balance: time
  partitions: []
optimizer:
  name: rmsprop
  lr: 0.0005
  backbone_lr_factor: 1.0
  weight_decay: 0.0
  momentum: 0.9
  nesterov: false
  beta1: 0.9
  beta2: 0.999
  alpha: 0.99
  eps: 1e-08
schedule:
  name: constant
  warmup_epochs: 0.0
  warmup_lr: 0.0
  final_fraction: 0.0
  milestones: []
  every: 0
  first_epoch: 0
  factor: 0.1
eval:
  enabled: true
  every: 10
  batch_size: 1
  select: dice
  better: auto
  best_per_class: dice
  window: []
  overlap: 0.25
  whole_limit: 16777216
checkpoint:
  every: 10
  keep: 5
  minutes: 15.0
log:
  every: 1
  pictures: 0
  report: true
  tensorboard: false
detector:
  source: ~
  class: ~
predict:
  score_threshold: ~
  classes: []
dataset:
  use: volume_masks
  test_last: 0
  ignore: ~
transforms:
  reorient:
    use: reorient
    when: always
  intensity:
    use: intensity
    when: always
    method: []
    window: []
  resample:
    use: resample
    when: always
    spacing: []
  pad:
    use: pad
    when: always
    multiple: ~
  patches:
    use: patches
    when: train
    size: [8, 8, 8]
    foreground: 0.5
    warp: 0.8
    sigma: [10.0, 50.0]
    magnitude: [600.0, 1200.0]
    degrees: 15.0
    shear: 0.174533
    shift: 0.05
    scale: 0.2
  flip:
    use: flip
    when: train
    horizontal: 0.0
    vertical: 0.0
    depth: 0.0
model:
  use: unet_pipe
  n_feat: 4
  depth: 1
  norm: batch
  groups: 8
codec:
  use: class_masks
loss:
  use: dice_focal
  dice: 1.0
  focal: 0.5
  gamma: 2.0
  class_weights: []
metrics:
  label_scores:
    use: label_scores
    tolerance: [1.0]
    distances: true
    ignore: ~
    threshold: ~
writer:
  use: label_files
overlay:
  use: mask_overlays
  score_threshold: 0.5
phases: {}
