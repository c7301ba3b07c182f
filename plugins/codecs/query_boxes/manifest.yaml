name: query_boxes
version: 0.1.0
abi: "1.1"
summary: the targets, the boxes and the masks of detection transformers

components:
  - kind: codec
    name: query_boxes
    summary: boxes to shares of the input, and the best queries to boxes, without non-maximum suppression
    options: &options
      scores: {type: string, default: sigmoid, choices: [sigmoid, softmax], help: "with sigmoid, a query may come under several classes; with softmax, the last logit is for no object"}
      clip: {type: bool, default: true, help: "cut boxes to the image, which transformers does not"}
      score_threshold: {type: float, default: 0, min: 0, max: 1, help: only what scores higher is a detection}
      max_detections: {type: int, default: 0, min: 0, help: "the most boxes for an image; 0 is as many as there are queries"}
      classes: {type: string_list, help: report only these classes}
  - kind: codec
    name: query_masks
    roles: [object_masks]
    summary: as query_boxes, with a mask for each object, from mask_queries times mask_features
    options: *options
