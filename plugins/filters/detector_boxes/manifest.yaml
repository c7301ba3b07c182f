name: detector_boxes
version: 0.1.0
abi: "1.1"
summary: the boxes that a pose network looks into, from a detector or from a file

components:
  - kind: filter
    name: detector_boxes
    summary: keeps the boxes of one class; --detector uses it
    options:
      source: {type: path, help: "the detector's checkpoint, or a JSON list of image_id, bbox and score"}
      class: {type: string, help: "the class to keep; by default the one named like the network's own"}
      score_threshold: {type: float, min: 0, max: 1, help: keep only what scores higher}
      pretrained: {type: string_list, default: ["hf:ustc-community/dfine-small-coco", "hf:facebook/detr-resnet-50"], help: "without a source, the first of these that can be had finds people, or the class that is named"}
      skip_bad: {type: bool, default: false, help: only warn of boxes for images that the split lacks}
  - kind: writer
    name: detector_boxes
    summary: a JSON list of boxes, which the filter reads
    options:
      file: {type: string, default: boxes.json, help: its name}
