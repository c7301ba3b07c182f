name: my_plugin
version: 0.1.0
abi: "1.0"
summary: turns images into their negatives, at random

components:
  - kind: transform
    name: my_plugin
    options:
      chance: {type: float, default: 0.5, min: 0, max: 1, help: how often}
