name: heatmaps
version: 0.1.0
abi: "1.0"
summary: a map for each joint

components:
  - kind: codec
    name: heatmaps
    summary: joints to Gaussians at a quarter of the input's size, and maps back to scored poses
    options:
      sigma: {type: float, default: 2, min: 0.1, max: 100, help: "of the Gaussians, in cells"}
      unbiased: {type: bool, default: false, help: "a map's outer cells stand for the input's outer pixels, and Gaussians lie between cells"}
      refinement: {type: string, default: quarter, choices: [quarter, dark], help: "a peak moves by a quarter of a cell, or to the top of a Gaussian that is fitted to it"}
      integral: {type: string, default: none, choices: [none, sigmoid, softmax, divide_sum], help: "for the loss integral_l1: how a map becomes a distribution, whose mean is the joint"}
      flip_test: {type: bool, default: false, help: average with the mirrored crop's result}
      oks_nms: {type: bool, default: false, help: drop a pose that is nearly a better one}
      parametric_nms: {type: bool, default: false, help: merge similar poses as AlphaPose does; it wins over oks_nms}
