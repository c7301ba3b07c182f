name: previous_stage
version: 0.1.0
abi: "1.1"
summary: gives a cascade's second stage what its first one found

components:
  - kind: transform
    name: previous_stage
    deterministic: true
    summary: adds a channel of 0 and 1 to the image for each label of the first stage's mask
    options:
      labels: {type: int_list, min: 1, help: the label values that get a channel}
