name: ssd_resnet34
version: 0.1.0
abi: "1.0"
summary: SSD object detector on ResNet-34

components:
  - kind: model
    name: ssd_resnet34
    summary: six feature maps of a ResNet-34, with depthwise heads
    options:
      class_prior:
        {type: float, default: 0.01, min: 0, max: 0.5, help: each class's score before training; 0 starts the biases at 0}
    description:
      input_size: [300, 300]
      channels: 3
      classes: [person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
        fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant,
        bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard,
        sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket,
        bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange,
        broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed,
        dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven,
        toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier,
        toothbrush]
      category_ids: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
        24, 25, 27, 28, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 46, 47, 48, 49, 50,
        51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 67, 70, 72, 73, 74, 75, 76, 77,
        78, 79, 80, 81, 82, 84, 85, 86, 87, 88, 89, 90]

recipe:
  input_size: [300, 300]
  backbone: hf:timm/resnet34.a1_in1k
  transforms:
    crop: {use: ssd_crop, when: train}
    resize: {}
    flip: {when: train}
    color: {use: color_jitter, when: train}
    normalize: {}
  model: {use: ssd_resnet34}
  codec: {use: ssd_anchors}
  loss: {use: ssd_loss}
  metrics: {coco_bbox: {}}
  writer: {use: coco_results}
  overlay: {use: box_overlays}
  train: {epochs: 500, batch_size: 32}
  optimizer: {name: sgd, lr: 0.05, momentum: 0.9, weight_decay: 4e-5}
  schedule: {name: cosine, warmup_epochs: 2, warmup_lr: 0.001, final_fraction: 0.001}
  eval: {select: AP}
  checkpoint: {every: 10, keep: 20}
  predict: {score_threshold: 0.5}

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
  pre_trained: {key: weights, help: the same as --weights}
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
  device_num: {values: {1: {}}, help: only 1, refusal: training runs on one device}
  distribute: {values: {"False": {}}, help: only False, refusal: training runs in one process}
  loss_scale: {values: {1: {}}, help: only 1, refusal: "training is in float32, which needs no loss scale"}
  run_online: {values: {"False": {}}, help: only False, refusal: data and results must be local}
  only_create_dataset: {values: {"False": {}}, help: only False, refusal: datasets are read as they are}
  mindrecord_url: {help: not supported, refusal: "datasets are read as they are, so leave this flag out"}
  filter_weight:
    {values: {"False": {}}, help: only False, refusal: "leave it out: --weights skips, and names, tensors of another shape"}
  pre_trained_epoch_size: {values: {0: {}}, help: only 0, refusal: continue a run with --resume}
