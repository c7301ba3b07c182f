name: pranet
version: 0.1.0
abi: "1.0"
summary: PraNet, for binary segmentation such as of polyps

components:
  - kind: model
    name: pranet
    summary: four maps of logits, from coarse to fine
    options:
      trunk: {type: string, default: res2net50, choices: [res2net50, resnet50], help: the backbone's architecture}
    description: {input_size: [352, 352], channels: 3, classes: [foreground]}

recipe:
  input_size: [352, 352]
  backbone: auto
  transforms:
    resize: {antialias: true, soft_masks: true}
    # The published recipe has no augmentation, so these do nothing until they are set.
    flip: {when: train, horizontal: 0}
    rotate: {when: train, degrees: 0}
    color: {use: color_jitter, when: train, brightness: 0, contrast: 0, saturation: 0}
    normalize: {}
  model: {use: pranet}
  codec: {use: binary_mask}
  loss: {use: structure_loss}
  metrics: {mask_scores: {}}
  writer: {use: mask_files}
  overlay: {use: mask_overlays}
  train: {epochs: 20, batch_size: 16, clip_value: 0.5, scales: [0.75, 1, 1.25], scale_multiple: 32, backbone_norm: auto}
  optimizer: {name: adam, lr: 1e-4}
  schedule: {name: step, every: 50, factor: 0.1, first_epoch: 1}
  eval: {select: dice}

demo:
  dataset: {use: synthetic_masks}
  input_size: [96, 96]
  backbone: none
  train: {epochs: 2, batch_size: 8, scales: [1]}
  optimizer: {lr: 0.002}
  schedule: {name: cosine}

aliases:
  epoch: {key: train.epochs, help: the same as --epochs}
  batchsize: {key: "train.batch_size,launch.node_batch_size", help: "the batch of a machine, which its processes share"}
  trainsize: {key: input_size, help: the side of the square input}
  testsize: {key: input_size, help: likewise}
  clip: {key: train.clip_value, help: the bound on each gradient element}
  decay_rate: {key: schedule.factor, help: what each drop multiplies the rate by}
  decay_epoch: {key: schedule.every, help: the epochs between drops}
  train_path: {key: data.path, help: the same as --data}
  train_save: {key: out, prefix: snapshots/, help: the same as --out snapshots/VALUE}
  pth_path: {key: weights, help: the same as --weights}
  pretrained:
    switch: true
    otherwise: {weights: snapshots/PraNet_Res2Net/PraNet-19.pth}
    help: the same as --weights snapshots/PraNet_Res2Net/PraNet-19.pth
  j: {key: "workers,launch.node_workers", help: "the workers of a machine, which its processes share"}
  device_list: {key: devices, help: the same as --device-list}
  gpu: {key: device_index, help: the device's number; the CPU is 0}
