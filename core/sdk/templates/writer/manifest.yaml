name: my_plugin
version: 0.1.0
abi: "1.0"
summary: writes the area of each binary mask

components:
  - kind: writer
    name: my_plugin
