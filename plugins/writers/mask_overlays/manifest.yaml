name: mask_overlays
version: 0.1.0
abi: "1.0"
summary: draws masks on their images

components:
  - kind: writer
    name: mask_overlays
    summary: overlays/NAME.jpg, with the prediction in colour and the truth, if known, outlined in white; of a volume, three planes
    options:
      score_threshold: {type: float, default: 0.5, min: 0, max: 1, help: the foreground is what is more probable}
