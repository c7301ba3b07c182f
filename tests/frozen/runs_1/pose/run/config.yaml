plugin: hrnet
seed: 1
deterministic: false
device: cpu
device_index: 0
devices: []
threads: 1
kernels: fast
workers: 2
input_size: [64, 64]
backbone: none
weights: ~
data:
  path: /srv/frozen/pose/data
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
  name: adam
  lr: 1e-05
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
  milestones: [90, 120]
  every: 0
  first_epoch: 0
  factor: 0.1
eval:
  enabled: true
  every: 10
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
  use: coco_poses
  skeleton: []
  train_annotations: []
  train_images: []
  first_joints: []
  val_annotations: ~
  val_images: ~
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
  use: hrnet
  modules: [1, 1, 1]
  bottleneck_stages: []
  channels2: [32, 64]
  blocks2: [1, 1]
  channels3: [32, 64, 128]
  blocks3: [1, 1, 1]
  channels4: [32, 64, 128, 256]
  blocks4: [1, 1, 1, 1]
  last_kernel: 1
  pretrained_layers: ["*"]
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
  dpg:
    after: 141
    transforms:
      crop:
        jitter: true
    schedule:
      milestones: [160, 190]
