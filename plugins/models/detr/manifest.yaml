name: detr
version: 0.1.0
abi: "1.1"
summary: DETR, the detection transformer

components:
  - kind: model
    name: detr
    summary: a transformer over a ResNet's last map, whose queries each give a class and a box
    options:
      trunk: {type: string, default: resnet50, choices: [resnet18, resnet34, resnet50, resnet101, res2net50], help: the backbone's architecture}
      width: {type: int, default: 256, min: 4, max: 4096, help: the channels of a token}
      heads: {type: int, default: 8, min: 1, max: 64, help: of each attention}
      hidden: {type: int, default: 2048, min: 1, max: 16384, help: the channels within a feed-forward part}
      encoder_layers: {type: int, default: 6, min: 0, max: 48, help: layers over the map's cells}
      decoder_layers: {type: int, default: 6, min: 1, max: 48, help: layers over the queries}
      queries: {type: int, default: 100, min: 1, max: 10000, help: the most objects that it finds in an image}
      dropout: {type: float, default: 0.1, min: 0, max: 0.9, help: before each sum with a layer's input}
    description:
      input_size: [640, 640]
      channels: 3
      free_options: [model.dropout, codec.clip]
@coco_classes@
demo:
  dataset: {use: synthetic_boxes}
  input_size: [96, 96]
  backbone: none
  model: {trunk: resnet18, width: 64, heads: 4, hidden: 128, encoder_layers: 1, decoder_layers: 2, queries: 10, dropout: 0}
  train: {epochs: 4, batch_size: 8, backbone_norm: train}
  optimizer: {lr: 5e-4, backbone_lr_factor: 1}

recipe:
  input_size: [640, 640]
  model: {use: detr}
  codec: {use: query_boxes, scores: softmax}
  loss: {use: detr_loss}
  train: {epochs: 300, batch_size: 4, clip_norm: 0.1, backbone_norm: freeze}
  optimizer: {name: adamw, lr: 1e-4, backbone_lr_factor: 0.1, weight_decay: 1e-4}
  schedule: {name: step, milestones: [200]}
