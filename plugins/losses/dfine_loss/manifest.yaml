name: dfine_loss
version: 0.1.0
abi: "1.1"
summary: D-FINE's loss, as its authors train with it

components:
  - kind: loss
    name: dfine_loss
    summary: varifocal, L1 and generalised IoU terms, with those for the edges' bins and their distillation
    # Its targets and weights are overlaps and scores, which count as given.
    exact_gradient: false
    options:
      class_term: {type: string, default: varifocal, choices: [varifocal, matchability], help: "the authors' loss for the classes, or DEIM's, which learns more from poor matches"}
