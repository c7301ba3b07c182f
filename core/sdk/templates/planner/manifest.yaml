name: my_plugin
version: 0.1.0
abi: "1.1"
summary: fits PraNet's input size and epochs to the data

components:
  - kind: planner
    name: my_plugin
    plans: [pranet]
