name: ssd_loss
version: 0.1.0
abi: "1.0"
summary: sigmoid focal loss on classes and smooth L1 on boxes

components:
  - kind: loss
    name: ssd_loss
    summary: focal and smooth L1 terms, each divided by the positive anchors
    options:
      alpha: {type: float, default: 0.75, min: 0, max: 1, help: the weight of a target of 1; a target of 0 has the rest}
      gamma: {type: float, default: 2, min: 0, max: 10, help: how strongly easy anchors are discounted}
