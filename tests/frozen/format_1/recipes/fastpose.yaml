plugin: fastpose
seed: 1
deterministic: false
device: cpu
device_index: 0
devices: []
threads: 0
kernels: fast
workers: 2
input_size: [64, 64]
backbone: none
weights: ~
data:
  path: ~
  shards: ~
  classes: []
  train_split: train
  val_split: auto
  val_fraction: 0.1
  fold: ~
  group_pattern: ~
  group_csv: ~
  boxes: ~
  cache: 0
  skip_bad: false
train:
  epochs: 3
  batch_size: 8
  one_source: false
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
  micro_batches: 0
  recompute: auto
  order: fill_drain
  deferred_norm: false
  balance: time
  partitions: []
launch:
  launcher: auto
  world_size: -1
  rank: -1
  per_device: false
  url: env://
  address: ~
  port: ~
  backend: auto
  timeout: 300.0
  node_batch_size: ~
  node_workers: ~
optimizer:
  name: adam
  lr: 0.001
  backbone_lr_factor: 1.0
  weight_decay: 0.0
  momentum: 0.9
  nesterov: false
  beta1: 0.9
  beta2: 0.999
  alpha: 0.99
  eps: 1e-08
schedule:
  name: cosine
  warmup_epochs: 0.0
  warmup_lr: 0.0
  final_fraction: 0.0
  milestones: [90, 120]
  every: 0
  first_epoch: 0
  factor: 0.1
eval:
  enabled: true
  every: 1
  batch_size: 20
  select: AP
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
  every: 10
  pictures: 0
  report: true
  tensorboard: true
detector:
  source: ~
  class: ~
predict:
  score_threshold: ~
  classes: []
dataset:
  use: synthetic_poses
  size: 128
  train: 240
  val: 32
  test: 64
transforms:
  crop:
    use: pose_crop
    when: always
    flip: 0.5
    degrees: 40.0
    scale: 0.3
    half_body: 0.0
    half_body_joints: 8
    jitter: false
  normalize:
    use: normalize
    when: always
    mean: [0.406, 0.457, 0.48]
    std: [1.0, 1.0, 1.0]
    scale: 255.0
model:
  use: fastpose
  depth: 50
  width: 128
  deformable_stages: []
  deformable_groups: 1
  modulated: false
  skeleton: [coco17]
codec:
  use: heatmaps
  sigma: 1.0
  integral: none
  flip_test: false
  oks_nms: false
  parametric_nms: false
loss:
  use: heatmap_mse
metrics:
  coco_keypoints:
    use: coco_keypoints
    skeleton: ~
writer:
  use: pose_results
overlay:
  use: pose_overlays
  joint_threshold: 0.3
phases:
  dpg: ~
