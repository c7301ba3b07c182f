  # The rest of the recipe is the same for all detection transformers.
  backbone: auto
  transforms:
    mosaic: {when: train, chance: 0}
    resize: {antialias: true}
    flip: {when: train}
    color: {use: color_jitter, when: train}
    normalize: {}
  metrics: {coco_bbox: {}}
  writer: {use: coco_results}
  overlay: {use: box_overlays}
  eval: {select: AP}
  predict: {score_threshold: 0.5}
