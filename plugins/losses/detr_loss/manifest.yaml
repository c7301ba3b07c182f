name: detr_loss
version: 0.1.0
abi: "1.1"
summary: DETR's set loss

components:
  - kind: loss
    name: detr_loss
    summary: cross-entropy, L1 and generalised IoU, after matching each decoder layer's queries to the objects
    options:
      no_object: {type: float, default: 0.1, min: 0.001, max: 1, help: the weight of a query without an object in the cross-entropy}
