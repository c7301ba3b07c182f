name: structure_loss
version: 0.1.0
abi: "1.0"
summary: cross entropy and IoU for binary masks, weighted towards edges

components:
  - kind: loss
    name: structure_loss
    summary: one term for each of the model's maps, averaged over images
    options:
      bce: {type: string, default: weighted, choices: [weighted, plain], help: "plain is what PraNet's released code computes"}
      window: {type: int, default: 31, min: 1, max: 4095, help: "the side of the box that finds edges; odd"}
      edge_weight: {type: float, default: 5, min: 0, help: a pixel weighs 1 + this * |box mean - target|}
