name: my_plugin
version: 0.1.0
abi: "1.0"
summary: reads grey images that are written as rows of digits

components:
  - kind: reader
    name: my_plugin
    suffixes: [.digits]
