name: ssd_mobilenet_v2
version: 0.1.0
abi: "1.0"
summary: SSD object detector on MobileNetV2, also called ssd300

components:
  - kind: model
    name: ssd_mobilenet_v2
    other_names: [ssd300]
    summary: six feature maps of a MobileNetV2, with depthwise heads
    options:
      class_prior:
        {type: float, default: 0.01, min: 0, max: 0.5, help: each class's score before training; 0 starts the biases at 0}
      compat: {type: bool, default: false, help: "the backbone has MindSpore's padding and batch norm, not those of its ImageNet weights"}
    description:
      input_size: [300, 300]
      channels: 3
@coco_classes@
recipe:
  input_size: [300, 300]
  backbone: hf:timm/mobilenetv2_100.ra_in1k
  codec: {use: ssd_anchors}
  loss: {use: ssd_loss}
  train: {epochs: 500, batch_size: 32}
  optimizer: {name: sgd, lr: 0.05, momentum: 0.9, weight_decay: 1.5e-4}
  schedule: {name: cosine, warmup_epochs: 2, warmup_lr: 0.001, final_fraction: 0.001}
