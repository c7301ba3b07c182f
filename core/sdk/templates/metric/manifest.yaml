name: my_plugin
version: 0.1.0
abi: "1.0"
summary: the share of pixels that a binary mask has right

components:
  - kind: metric
    name: my_plugin
