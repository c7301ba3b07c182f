name: ssd_vgg16
version: 0.1.0
abi: "1.0"
summary: SSD object detector on VGG-16

components:
  - kind: model
    name: ssd_vgg16
    summary: six feature maps of a VGG-16, with depthwise heads
    options:
      class_prior:
        {type: float, default: 0.01, min: 0, max: 0.5, help: each class's score before training; 0 starts the biases at 0}
      compat: {type: bool, default: false, help: "as the original: no biases, and no ReLU after the backbone"}
      batch_norm: {type: bool, default: false, help: "in the backbone, whose weights must then be vgg16_bn's"}
      dropout: {type: float, default: 0.5, min: 0, max: 0.99, help: after each of the two convolutions that follow the backbone}
    description:
      input_size: [300, 300]
      channels: 3
@coco_classes@
recipe:
  input_size: [300, 300]
  backbone: hf:timm/vgg16.tv_in1k
  codec: {use: ssd_anchors}
  loss: {use: ssd_loss}
  train: {epochs: 150, batch_size: 32}
  optimizer: {name: sgd, lr: 0.05, momentum: 0.9, weight_decay: 1.5e-4}
  schedule: {name: cosine, warmup_epochs: 2, warmup_lr: 0.001, final_fraction: 0.001}
