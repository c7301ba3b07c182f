name: rfdetr_loss
version: 0.1.0
abi: "1.1"
summary: RF-DETR's set loss

components:
  - kind: loss
    name: rfdetr_loss
    summary: IoU-aware cross-entropy, L1, generalised IoU and the masks' cross-entropy and Dice, after matching each group of queries to the objects
    # The classes' targets depend on the outputs, and are taken as given.
    exact_gradient: false
    options:
      mask_points: {type: string, default: uncertain, choices: [uncertain, boxes], help: "where masks are compared: mostly where they are least certain, as upstream does; or closely around each object's box and at every cell outside, which teaches small objects sooner"}
