name: label_scores
version: 0.1.0
abi: "1.0"
summary: Dice and surface distances for each class, in 2D and 3D

components:
  - kind: metric
    name: label_scores
    summary: dice, the 95% Hausdorff distance hd95 and surface_dice; in millimetres where the spacing is known, else in pixels
    options:
      tolerance: {type: float_list, default: [1], min: 0, help: "for surface_dice, the distance that counts as a match; one for all classes, or for each"}
      distances: {type: bool, default: true, help: "false scores only dice, which is much faster on large volumes"}
      ignore: {type: int, help: "for --truth: the label value that counts for no score"}
      cases: {type: bool, default: false, help: "for --truth: also give each case's scores; --csv sets it"}
      threshold: {type: int, min: 0, max: 254, help: "for --truth: a mask's foreground is what is brighter"}
