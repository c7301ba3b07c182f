name: class_masks
version: 0.1.0
abi: "1.0"
summary: one of several classes, pixel by pixel

components:
  - kind: codec
    name: class_masks
    summary: masks are the targets as they are, and the largest of the model's logits is the prediction
    options:
      score_threshold: {type: float, min: 0, max: 1, help: "a pixel gets its likeliest class if that is more probable than this; by default, than the background"}
      classes: {type: string_list, help: "report only these classes, and the others as background"}
      probabilities: {type: bool, default: false, help: "also give each class's probability"}
      paint_order: {type: int_list, min: 1, max: 254, help: "where classes overlap, the last of these ids is in the first layer; by default the highest"}
