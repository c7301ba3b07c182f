name: my_plugin
version: 0.1.0
abi: "1.0"
summary: weighted cross entropy for binary masks

components:
  - kind: loss
    name: my_plugin
    options:
      positive_weight: {type: float, default: 1, min: 0, help: what a foreground pixel counts for}
