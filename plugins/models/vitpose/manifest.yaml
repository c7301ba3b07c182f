name: vitpose
version: 0.1.0
abi: "1.1"
summary: ViTPose, a plain vision transformer for poses

components:
  - kind: model
    name: vitpose
    summary: a map for each joint, at a quarter of the input's size
    options:
      size: {type: string, default: small, choices: [small, base, large, huge], help: the published network whose value each unset option takes}
      trunk: {type: string, default: dinov2, choices: [dinov2, vitpose], help: "DINOv2's, which has a class token and layer scale, or that of ViTPose's own weights"}
      decoder: {type: string, default: classic, choices: [classic, simple], help: "two transposed convolutions, or bilinear enlargement and one convolution"}
      width: {type: int, min: 1, max: 8192, help: the channels of a token}
      layers: {type: int, min: 1, max: 128, help: the trunk's depth}
      heads: {type: int, min: 1, max: 128, help: of each layer's attention}
      mlp_ratio: {type: int, default: 4, min: 1, max: 16, help: "the channels within a feed-forward part, as a multiple of the width"}
      eps: {type: float, default: 1e-6, min: 0, max: 1, help: of the layer norms}
      drop_path: {type: float, min: 0, max: 0.9, help: "in training, the chance that a sample skips a branch of the last layer; earlier layers have less"}
      skeleton: {type: string_list, default: [coco17], help: "the joints, for weights that come without a dataset or a checkpoint"}
    description:
      input_size: [256, 192]
      channels: 3
      classes: [person]
      free_options: [model.drop_path]
      restricted_weights:
        - names: ["usyd-community/vitpose*-base*", "usyd-community/vitpose*-large*", "usyd-community/vitpose*-huge*"]
          terms: "start from MAE's, which are for non-commercial use (CC BY-NC 4.0)"
        - names: ["usyd-community/vitpose-plus-*", "usyd-community/vitpose*-aic-mpii*"]
          terms: "were trained on AI Challenger and MPII, which have terms of their own"

# Upstream's recipe for its small network.
recipe:
  input_size: [256, 192]
  backbone: auto
  dataset: {use: coco_poses}
  transforms:
    crop: {use: pose_crop, unbiased: true, half_body: 0.3, scale: 0.5}
    normalize: {}
  model: {use: vitpose}
  codec: {use: heatmaps, unbiased: true, refinement: dark}
  loss: {use: heatmap_mse}
  metrics: {coco_keypoints: {}}
  writer: {use: pose_results}
  overlay: {use: pose_overlays}
  train: {epochs: 210, batch_size: 32, drop_last: false, clip_norm: 1}
  optimizer: {name: adamw, lr: 5e-4, layer_decay: 0.8, weight_decay: 0.1}
  schedule: {name: step, warmup_epochs: 2, milestones: [170, 200]}
  eval: {select: AP, every: 10, batch_size: 20}

demo:
  dataset: {use: synthetic_poses}
  input_size: [64, 64]
  backbone: none
  model: {width: 96, layers: 3, heads: 3, drop_path: 0}
  codec: {sigma: 1}
  train: {epochs: 3, batch_size: 8}
  optimizer: {lr: 2e-3, layer_decay: 1}
  schedule: {name: cosine, warmup_epochs: 0.3}
  eval: {every: 1}

aliases:
  flip-test: {switch: true, otherwise: {codec.flip_test: true}, help: average with the mirrored crop}
  oks-nms: {switch: true, otherwise: {codec.oks_nms: true}, help: drop duplicate poses by OKS}
  ppose-nms: {switch: true, otherwise: {codec.parametric_nms: true}, help: merge them by parametric pose NMS}
