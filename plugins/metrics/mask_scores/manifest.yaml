name: mask_scores
version: 0.1.0
abi: "1.0"
summary: Dice, and the measures of PraNet's paper, for binary masks

components:
  - kind: metric
    name: mask_scores
    other_names: [dice]
    summary: dice at 0.5; weighted F, S and E measures, MAE, and Dice and IoU over 256 thresholds
    options:
      stretch: {type: bool, default: true, help: "spread each map over 0 to 1 first, as the paper does; dice never does"}
      threshold: {type: int, min: 0, max: 254, help: "for --truth: a mask's foreground is what is brighter"}
