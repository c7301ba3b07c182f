plugin: ssd_resnet34
seed: 1
deterministic: false
device: cpu
device_index: 0
devices: []
threads: 1
kernels: fast
workers: 2
input_size: [64]
backbone: none
weights: ~
data:
  path: /srv/frozen/ssd/data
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
  name: sgd
  lr: 1e-05
  backbone_lr_factor: 1.0
  weight_decay: 4e-05
  momentum: 0.9
  nesterov: false
  beta1: 0.9
  beta2: 0.999
  alpha: 0.99
  eps: 1e-08
schedule:
  name: cosine
  warmup_epochs: 2.0
  warmup_lr: 0.001
  final_fraction: 0.001
  milestones: []
  every: 0
  first_epoch: 0
  factor: 0.1
eval:
  enabled: true
  every: 1
  batch_size: 0
  select: AP
  better: auto
  best_per_class: ~
  window: []
  overlap: 0.25
  whole_limit: 0
checkpoint:
  every: 10
  keep: 20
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
  score_threshold: 0.5
  classes: []
dataset:
  use: voc
  overhang: 0.05
transforms:
  crop:
    use: ssd_crop
    when: train
    min_side: 0.3
    overlap_levels: [0.1, 0.3, 0.5, 0.7, 0.9]
  resize:
    use: resize
    when: always
    antialias: false
    soft_masks: false
  flip:
    use: flip
    when: train
    horizontal: 0.5
    vertical: 0.0
    depth: 0.0
  color:
    use: color_jitter
    when: train
    brightness: 0.4
    contrast: 0.4
    saturation: 0.4
  normalize:
    use: normalize
    when: always
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
    scale: 255.0
model:
  use: ssd_resnet34
  class_prior: 0.01
codec:
  use: ssd_anchors
  min_scale: 0.2
  max_scale: 0.95
  scales: []
  small_scale: 0.1
  octaves: false
  steps: []
  match_iou: 0.5
  score_threshold: 0.1
  nms_iou: 0.6
  max_detections: 100
  classes: []
  compat_nms: false
loss:
  use: ssd_loss
  alpha: 0.75
  gamma: 2.0
metrics:
  coco_bbox:
    use: coco_bbox
    compat_images: false
writer:
  use: coco_results
overlay:
  use: box_overlays
  score_threshold: 0.5
phases: {}
