name: my_plugin
version: 0.1.0
abi: "1.0"
summary: reads another program's configuration, for --cfg

components:
  - kind: importer
    name: my_plugin
    keys: [NETWORK, SOLVER]
