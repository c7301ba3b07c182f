name: integral_l1
version: 0.1.0
abi: "1.0"
summary: integral regression of joints

components:
  - kind: loss
    name: integral_l1
    exact_gradient: false
    summary: the L1 distance of each map's mean from its joint, with AlphaPose's symmetric gradient; needs codec.integral
