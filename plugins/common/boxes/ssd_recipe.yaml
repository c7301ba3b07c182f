  # The rest of the recipe, the small run and the script's flags are the same for all SSD variants.
  transforms:
    crop: {use: ssd_crop, when: train}
    resize: {}
    flip: {when: train}
    color: {use: color_jitter, when: train}
    normalize: {@normalization@}
  model: {use: "@name@"}
  metrics: {coco_bbox: {}}
  writer: {use: coco_results}
  overlay: {use: box_overlays}
  eval: {select: AP}
  checkpoint: {every: 10, keep: 20}
  predict: {score_threshold: 0.5, max_detections: 0}

demo:
  dataset: {use: synthetic_boxes}
  input_size: [96, 96]
  backbone: none
  train: {epochs: 4, batch_size: 8, clip_norm: 10}
  optimizer: {lr: 0.02}
  schedule: {warmup_epochs: 0.5}

aliases:
  data_url: {key: data.path, help: the same as --data}
  train_url: {key: out, help: the same as --out}
  epoch_size: {key: train.epochs, help: the same as --epochs}
  batch_size: {key: train.batch_size, help: the same as --batch-size}
  pre_trained:
    key: weights
    otherwise: {train.strict_weights: true}
    help: as --weights, but a file for another number of classes needs --filter_weight True
  pre_trained_epoch_size: {key: train.epochs_done, help: epochs that those weights have had; the run does the rest}
  filter_weight:
    help: True leaves the prediction layers out of those weights
    values: {"True": {train.skip_weights: [multi_box.*_layers]}, "False": {train.skip_weights: []}}
  save_checkpoint_epochs: {key: checkpoint.every, help: epochs between the files in checkpoints/}
  device_id: {key: device_index, help: the device's number; the CPU is 0}
  eval_callback:
    help: True validates every 10 epochs, and False never
    values: {"True": {eval.enabled: true, eval.every: 10}, "False": {eval.enabled: false}}
  run_platform:
    help: the same as --device
    values: {CPU: {device: cpu}, GPU: {device: cuda}, Ascend: {device: Ascend}}
  mode:
    help: sink logs once an epoch, and any other word at every step
    values: {sink: {log.every: 0}}
    otherwise: {log.every: 1}
  freeze_layer:
    help: backbone or none
    values: {backbone: {train.freeze: backbone}, none: {train.freeze: []}}
  device_num: {key: parallel.nproc, help: the same as --nproc}
  distribute:
    help: True starts RANK_SIZE processes, or one for each device, unless a launcher has
    values: {"True": {launch.per_device: true}, "False": {}}
  loss_scale: {key: precision.loss_scale, help: the same as --loss-scale}
  run_online:
    help: True or False; an s3:// URL or an rclone remote is known by its form, with either
    values: {"True": {}, "False": {}}
  only_create_dataset:
    help: True packs the data into --mindrecord_url, and stops
    values: {"True": {only_pack: true}, "False": {}}
  mindrecord_url: {key: data.shards, help: the same as --shards}
