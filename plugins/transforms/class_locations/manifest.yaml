name: class_locations
version: 0.1.0
abi: "1.1"
summary: notes where each class is, for choosing crops

components:
  - kind: transform
    name: class_locations
    deterministic: true
    summary: just before patches, it makes crops meet small classes as often as large ones, without a search of the mask each time
