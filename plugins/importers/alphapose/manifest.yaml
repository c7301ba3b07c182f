name: alphapose
version: 0.1.0
abi: "1.0"
summary: reads AlphaPose's YAML files, for --cfg

components:
  - kind: importer
    name: alphapose
    summary: the network, data, augmentation, loss and schedule of a top-down 2D configuration
    keys: [DATA_PRESET, MODEL]
