name: ssd_resnet50_fpn
version: 0.1.0
abi: "1.0"
summary: SSD object detector on ResNet-50, with a feature pyramid

components:
  - kind: model
    name: ssd_resnet50_fpn
    summary: five levels of a pyramid over ResNet-50, with shared heads
    options:
      class_prior:
        {type: float, default: 0.01, min: 0, max: 0.5, help: each class's score before training; 0 starts the biases at 0}
      compat: {type: bool, default: false, help: "the backbone has MindSpore's padding and batch norm, not those of its ImageNet weights"}
    description:
      input_size: [640, 640]
      channels: 3
@coco_classes@
recipe:
  input_size: [640, 640]
  backbone: hf:timm/resnet50.a1_in1k
  # At 640, these scales are four times each map's stride.
  codec: {use: ssd_anchors, octaves: true, scales: [0.05, 0.1, 0.2, 0.4, 0.8]}
  loss: {use: ssd_loss, alpha: 0.25}
  train: {epochs: 60, batch_size: 32, clip_norm: 1}
  optimizer: {name: sgd, lr: 0.05, momentum: 0.9, weight_decay: 4e-4}
  schedule: {name: cosine, warmup_epochs: 2, warmup_lr: 0.01333}
