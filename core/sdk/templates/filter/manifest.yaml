name: my_plugin
version: 0.1.0
abi: "1.1"
summary: makes a binary mask larger or smaller

components:
  - kind: filter
    name: my_plugin
    options:
      shift: {type: float, default: 1, help: what is added to the mask's logits}
