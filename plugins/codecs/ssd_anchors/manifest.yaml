name: ssd_anchors
version: 0.1.0
abi: "1.1"
summary: SSD's anchors, matching, box coding and non-maximum suppression

components:
  - kind: codec
    name: ssd_anchors
    summary: boxes to anchor targets, and outputs to boxes
    options:
      min_scale: {type: float, default: 0.2, min: 0.001, max: 2, help: "the first map's anchor side, as a share of the input's shorter side"}
      max_scale: {type: float, default: 0.95, min: 0.001, max: 2, help: the last map's; those between are evenly spaced}
      scales: {type: float_list, min: 0.001, max: 2, help: "one scale for each map, in place of min_scale and max_scale"}
      small_scale: {type: float, default: 0.1, min: 0.001, max: 2, help: "the side of the square anchor, on a map with only three in a cell"}
      trained_size: {type: int_list, min: 1, max: 65536, help: "the input size that the scales are shares of; by default the one that the weights were trained at"}
      octaves: {type: bool, default: false, help: "a feature pyramid's anchors: ratios 1, 2 and 1/2, each at the scale and 1.41 times it"}
      steps: {type: float_list, min: 0.001, help: "pixels between anchor centres on each map; by default, input size / map size"}
      match_iou: {type: float, default: 0.5, min: 0, max: 1, help: an anchor learns a box that it overlaps by more}
      score_threshold: {type: float, default: 0.01, min: 0, max: 1, help: only what scores higher is a detection}
      nms_iou: {type: float, default: 0.6, min: 0, max: 1, help: a box that overlaps a better one of its class by more is dropped}
      max_detections: {type: int, default: 100, min: 0, help: "the most boxes for an image, by default as in COCO's scoring; 0 is no limit"}
      classes: {type: string_list, help: report only these classes}
      compat_nms: {type: bool, default: false, help: "as the original script: add a pixel to sizes, and cap each class, not the image"}
