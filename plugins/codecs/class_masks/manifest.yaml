name: class_masks
version: 0.1.0
abi: "1.0"
summary: one of several classes, pixel by pixel

components:
  - kind: codec
    name: class_masks
    summary: masks are the targets as they are, and the largest of the model's logits is the prediction
