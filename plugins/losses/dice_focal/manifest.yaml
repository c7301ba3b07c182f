name: dice_focal
version: 0.1.0
abi: "1.0"
summary: Dice and focal losses over a softmax, for partly annotated cases too

components:
  - kind: loss
    name: dice_focal
    summary: each term is a weighted mean over classes and samples; classes that a case does not annotate are left out
    options:
      dice: {type: float, default: 1, min: 0, help: the weight of the Dice term}
      focal: {type: float, default: 0.5, min: 0, help: the weight of the focal term}
      gamma: {type: float, default: 2, min: 0, max: 10, help: the focal exponent; 0 gives cross entropy}
      class_weights: {type: float_list, min: 0, help: "the background's first; by default the dataset's, or else 1"}
