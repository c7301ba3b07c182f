name: box_overlays
version: 0.1.0
abi: "1.0"
summary: draws boxes, or objects' masks, on their images

components:
  - kind: writer
    name: box_overlays
    summary: overlays/NAME.jpg, at the source's size, with the truth, if known, in white
    options:
      score_threshold: {type: float, default: 0.5, min: 0, max: 1, help: only what scores higher is drawn}
