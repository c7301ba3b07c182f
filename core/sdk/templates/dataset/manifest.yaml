name: my_plugin
version: 0.1.0
abi: "1.0"
summary: discs on noise, drawn from a list

components:
  - kind: dataset
    name: my_plugin
    overlay: mask_overlays
    options:
      size: {type: int, default: 64, min: 8, max: 4096, help: the images' side}
