      skeleton: {type: string_list, default: [coco17], help: "the joints, for weights that come without a dataset or a checkpoint"}
    description:
      input_size: [256, 192]
      channels: 3
      classes: [person]
      original_recipe: {transforms: {normalize: {mean: [0.406, 0.457, 0.480], std: [1, 1, 1]}}}

# AlphaPose's 1x recipe, with the normalisation that the ImageNet trunks were trained with.
recipe:
  input_size: [256, 192]
  backbone: auto
  dataset: {use: coco_poses}
  transforms:
    crop: {use: pose_crop}
    normalize: {}
  model: {use: "@name@"}
  codec: {use: heatmaps}
  loss: {use: heatmap_mse}
  metrics: {coco_keypoints: {}}
  writer: {use: pose_results}
  overlay: {use: pose_overlays}
  train: {epochs: 200, batch_size: 32, drop_last: false}
  optimizer: {name: adam, lr: 0.001}
  schedule: {name: step, milestones: [90, 120]}
  phases:
    dpg: {after: 141, transforms: {crop: {jitter: true}}, schedule: {milestones: [160, 190]}}
  eval: {select: AP, every: 10, batch_size: 20}

# A ResNet's last map has a cell for 32 pixels, and all that it knows of a place goes through those.
demo:
  dataset: {use: synthetic_poses, train: 480}
  input_size: [96, 96]
  backbone: none
  transforms: {crop: {flip: 0, degrees: 0}}
  model: {@demo_model@}
  train: {epochs: 3, batch_size: 8}
  schedule: {name: cosine}
  phases: {dpg: null}
  eval: {every: 1}

aliases:
  exp-id: {key: out, prefix: exp/, help: the same as --out exp/VALUE}
  snapshot:
    key: checkpoint.every,eval.every
    values: {0: {checkpoint.every: 0, eval.enabled: false}}
    help: epochs between checkpoints and validations; 0 is never
  nThreads: {key: workers, help: the same as --workers}
  num_workers: {key: workers, help: likewise}
  batch: {key: eval.batch_size, help: crops in each forward pass when scoring}
  board: {switch: true, otherwise: {log.tensorboard: true}, help: write TensorBoard events}
  no-board: {switch: true, otherwise: {log.tensorboard: false}, help: write none}
  map: {switch: true, otherwise: {eval.enabled: true}, help: score AP while training}
  no-map: {switch: true, otherwise: {eval.enabled: false}, help: the same as --no-eval}
  debug: {switch: true, otherwise: {log.pictures: 10}, help: draw a training sample every 10 steps}
  flip-test: {switch: true, otherwise: {codec.flip_test: true}, help: average with the mirrored crop}
  oks-nms: {switch: true, otherwise: {codec.oks_nms: true}, help: drop duplicate poses by OKS}
  ppose-nms: {switch: true, otherwise: {codec.parametric_nms: true}, help: merge them by parametric pose NMS}
  gpus: {key: devices, values: {-1: {device: cpu}}, help: the same as --device-list; -1 is the CPU}
