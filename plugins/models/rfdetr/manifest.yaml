name: rfdetr
version: 0.1.0
abi: "1.1"
summary: RF-DETR, a detection transformer on DINOv2 that can outline each object

components:
  - kind: model
    name: rfdetr
    summary: DINOv2 in windows, a decoder over its best cells, and optionally a mask for each query
    roles: [object_masks]
    # The decoder takes the proposals' boxes as they are given.
    exact_gradient: false
    options:
      size: {type: string, default: nano, choices: [nano, small, medium, large, base, seg-nano, seg-small, seg-medium, seg-large, seg-xlarge, seg-xxlarge], help: the published network whose value each unset option takes}
      masks: {type: bool, help: "give a mask for each query, as the seg sizes do; this goes with the codec query_masks"}
      queries: {type: int, min: 1, max: 10000, help: "the most objects that it finds in an image, up to one for each patch"}
      groups: {type: int, min: 1, max: 32, help: "in training, this many groups of queries each find every object"}
      active_groups: {type: int, min: 1, max: 32, help: "train only this many of them, which is quicker"}
      patch: {type: int, min: 2, max: 64, help: the side of the pixels that become one token}
      windows: {type: int, min: 1, max: 16, help: "along each side of the image; most of the trunk's layers attend within them"}
      table: {type: int, min: 1, max: 256, help: "the side of the table of positions, which is resampled for another number of patches"}
      stages: {type: int_list, min: 1, max: 48, help: "after how many layers the trunk's maps are taken; the last is its depth"}
      trunk_width: {type: int, min: 4, max: 4096, help: the channels of the trunk's tokens}
      trunk_heads: {type: int, min: 1, max: 64, help: of the trunk's attention}
      fusion_blocks: {type: int, min: 0, max: 16, help: the pairs of 3x3 convolutions that fuse those maps}
      width: {type: int, min: 4, max: 4096, help: the channels of a query}
      hidden: {type: int, min: 1, max: 16384, help: the channels within a feed-forward part of the decoder}
      heads: {type: int, min: 1, max: 64, help: of the attention among queries}
      sampling_heads: {type: int, min: 1, max: 64, help: of the attention to the image}
      points: {type: int, min: 1, max: 64, help: where each of those looks}
      decoder_layers: {type: int, min: 1, max: 24, help: "layers over the queries, and blocks over the masks' pixels"}
      mask_hidden: {type: int, min: 1, max: 16384, help: the channels within the feed-forward part for a mask's query}
      mask_stride: {type: int, min: 1, max: 64, help: the input's pixels along one of a mask's}
      spare_classes: {type: int, default: 0, min: 0, max: 10000, help: "rows of a published head that are no class, yet take part in ranking the proposals"}
    description:
      input_size: [384, 384]
      channels: 3
      free_options: [model.size, model.masks, model.active_groups, model.spare_classes, codec.clip]
      restricted_weights:
        - names: ["*/rf-detr-xl*", "*/rf-detr-xxl*", "*/rf-detr-2xl*"]
          terms: "are under Roboflow's Platform Model License 1.0"
@coco_classes@
demo:
  dataset: {use: synthetic_instances}
  input_size: [96, 96]
  backbone: none
  model: {masks: true, patch: 8, windows: 1, table: 12, stages: [1, 2], trunk_width: 64, trunk_heads: 2, fusion_blocks: 2, width: 64, hidden: 128, heads: 4, sampling_heads: 8, decoder_layers: 2, queries: 20, groups: 2, mask_hidden: 128}
  codec: {use: query_masks}
  loss: {mask_points: boxes}
  metrics: {coco_segm: {}}
  eval: {select: segm_AP, every: 4, choose_threshold: true}
  train: {epochs: 8, batch_size: 4, accumulate: 1}
  optimizer: {name: muon, lr: 3e-3, backbone_lr_factor: 0.3}
  schedule: {name: cosine, warmup_epochs: 0.5}

recipe:
  input_size: [384, 384]
  model: {use: rfdetr}
  codec: {use: query_boxes}
  loss: {use: rfdetr_loss}
  train: {epochs: 100, batch_size: 4, accumulate: 4, clip_norm: 0.1}
  optimizer: {name: adamw, lr: 1e-4, backbone_lr_factor: 0.25, weight_decay: 1e-4}
  ema: {enabled: true, decay: 0.993, span: 0.1, only: true}
