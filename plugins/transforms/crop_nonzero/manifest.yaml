name: crop_nonzero
version: 0.1.0
abi: "1.1"
summary: cuts off an image's empty margins

components:
  - kind: transform
    name: crop_nonzero
    deterministic: true
    summary: keeps the smallest box that holds every value that is not 0, as around a skull-stripped brain
