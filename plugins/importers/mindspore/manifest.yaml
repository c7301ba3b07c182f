name: mindspore
version: 0.1.0
abi: "1.0"
summary: reads MindSpore's checkpoints of the SSD family

components:
  - kind: importer
    name: mindspore
    summary: the weights and momentum, and the options that give the original's results
    suffixes: [.ckpt]
