name: dfine
version: 0.1.0
abi: "1.1"
summary: D-FINE, a real-time detection transformer

components:
  - kind: model
    name: dfine
    summary: a hybrid encoder, and a decoder that refines a distribution for each edge of a box
    # Each layer takes the last one's boxes as they are given.
    exact_gradient: false
    options:
      size: {type: string, default: nano, choices: [nano, small, medium, large, xlarge], help: the published network whose value each unset option takes}
      trunk: {type: string, default: hgnet_v2, choices: [hgnet_v2, resnet18, resnet34, resnet50, resnet101, res2net50], help: the backbone's architecture}
      queries: {type: int, default: 300, min: 1, max: 10000, help: the most objects that it finds in an image}
      denoising: {type: int, default: 100, min: 0, max: 10000, help: "in training, about this many pairs of queries start from disturbed true boxes"}
      points: {type: int_list, min: 1, max: 64, help: "where a head looks in each map; their number is that of the maps, the last at stride 32"}
      encoder_width: {type: int, min: 8, max: 4096, help: the channels of the encoder's maps}
      encoder_hidden: {type: int, min: 1, max: 16384, help: the channels within its feed-forward part}
      branch_width: {type: int, min: 1, max: 4096, help: the channels of a fusion block's branches}
      branch_blocks: {type: int, min: 1, max: 16, help: the RepVGG blocks in each}
      decoder_width: {type: int, min: 8, max: 4096, help: the channels of a query}
      decoder_hidden: {type: int, min: 1, max: 16384, help: the channels within a feed-forward part}
      decoder_layers: {type: int, min: 1, max: 24, help: how often a box is refined}
      stem_channels: {type: int_list, min: 2, max: 4096, help: "for hgnet_v2, the stem's inner and last channels"}
      middle_channels: {type: int_list, min: 1, max: 4096, help: "for hgnet_v2, each stage's inner channels"}
      stage_channels: {type: int_list, min: 2, max: 8192, help: "for hgnet_v2, each stage's last channels"}
      stage_blocks: {type: int_list, min: 1, max: 24, help: "for hgnet_v2, each stage's blocks"}
      stage_layers: {type: int_list, min: 1, max: 24, help: "for hgnet_v2, the layers in each stage's blocks"}
      affine: {type: int, min: 0, max: 1, help: "for hgnet_v2, 1 puts a learnt scale and shift after each ReLU"}
    description:
      input_size: [640, 640]
      channels: 3
      free_options: [model.queries, model.denoising, codec.clip]
      restricted_weights:
        - names: ["*/dfine*obj365*", "*/dfine*obj2coco*"]
          terms: "were trained on Objects365, which is offered for academic use only"
@coco_classes@
demo:
  dataset: {use: synthetic_boxes}
  input_size: [96, 96]
  backbone: none
  model: {queries: 20, denoising: 10, points: [3, 6, 3]}
  train: {epochs: 4, batch_size: 8}
  optimizer: {backbone_lr_factor: 1}
  schedule: {name: cosine, warmup_epochs: 0.5}

recipe:
  input_size: [640, 640]
  model: {use: dfine}
  codec: {use: query_boxes}
  loss: {use: dfine_loss}
  train: {epochs: 160, batch_size: 16, clip_norm: 0.1}
  optimizer: {name: adamw, lr: 4e-4, backbone_lr_factor: 0.5, weight_decay: 1e-4}
  schedule: {warmup_epochs: 1}
  ema: {enabled: true, span: 0.1, only: true}
