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
@coco_classes@
recipe:
  input_size: [300, 300]
  backbone: hf:timm/resnet34.a1_in1k
  codec: {use: ssd_anchors}
  loss: {use: ssd_loss}
  train: {epochs: 500, batch_size: 32}
  optimizer: {name: sgd, lr: 0.05, momentum: 0.9, weight_decay: 4e-5}
  schedule: {name: cosine, warmup_epochs: 2, warmup_lr: 0.001, final_fraction: 0.001}
