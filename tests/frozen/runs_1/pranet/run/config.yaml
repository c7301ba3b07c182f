plugin: pranet
seed: 1
deterministic: false
device: cpu
device_index: 0
devices: []
threads: 1
kernels: fast
workers: 2
input_size: [96]
backbone: none
weights: ~
data:
  path: /srv/frozen/pranet/data
  shards: ~
  classes: []
  train_split: train
  val_split: auto
  val_fraction: 0.2
  fold: ~
  group_pattern: ~
  group_csv: ~
  boxes: ~
  cache: 0
  skip_bad: false
train:
  epochs: 1
  batch_size: 2
  one_source: false
  accumulate: 1
  drop_last: true
  scales: [0.75, 1.0, 1.25]
  scale_multiple: 32
  clip_value: 0.5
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
  name: adam
  lr: 1e-06
  backbone_lr_factor: 1.0
  weight_decay: 0.0
  momentum: 0.9
  nesterov: false
  beta1: 0.9
  beta2: 0.999
  alpha: 0.99
  eps: 1e-08
schedule:
  name: step
  warmup_epochs: 0.0
  warmup_lr: 0.0
  final_fraction: 0.0
  milestones: []
  every: 50
  first_epoch: 1
  factor: 0.1
eval:
  enabled: true
  every: 1
  batch_size: 0
  select: dice
  better: auto
  best_per_class: ~
  window: []
  overlap: 0.25
  whole_limit: 0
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
  use: image_masks
  threshold: ~
  ignore: ~
transforms:
  resize:
    use: resize
    when: always
    antialias: true
    soft_masks: true
  flip:
    use: flip
    when: train
    horizontal: 0.0
    vertical: 0.0
    depth: 0.0
  rotate:
    use: rotate
    when: train
    degrees: 0.0
    chance: 0.5
  color:
    use: color_jitter
    when: train
    brightness: 0.0
    contrast: 0.0
    saturation: 0.0
  normalize:
    use: normalize
    when: always
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
    scale: 255.0
model:
  use: pranet
  trunk: res2net50
codec:
  use: binary_mask
  output: ~
loss:
  use: structure_loss
  bce: weighted
  window: 31
  edge_weight: 5.0
metrics:
  mask_scores:
    use: mask_scores
    stretch: true
    threshold: ~
writer:
  use: mask_files
  score_threshold: 0.5
  probabilities: plain
overlay:
  use: mask_overlays
  score_threshold: 0.5
phases: {}
