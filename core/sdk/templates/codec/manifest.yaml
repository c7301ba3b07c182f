name: my_plugin
version: 0.1.0
abi: "1.0"
summary: binary masks, with smoothed targets

components:
  - kind: codec
    name: my_plugin
    options:
      smoothing: {type: float, default: 0.1, min: 0, max: 1, help: how far targets move towards one half}
