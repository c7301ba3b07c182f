name: normalize
version: 0.1.0
abi: "1.1"
summary: turns pixels into the network's floats

components:
  - kind: transform
    name: normalize
    roles: [object_masks]
    deterministic: true
    summary: (pixel / scale - mean) / std, for each channel
    options:
      mean: {type: float_list, default: [0.485, 0.456, 0.406], help: "by default, ImageNet's; one or three values are repeated over further bands"}
      std: {type: float_list, default: [0.229, 0.224, 0.225], min: 1e-12, help: "by default, ImageNet's"}
      scale: {type: float, default: 255, min: 1e-12, help: the value of a white pixel}
