name: largest_component
version: 0.1.0
abi: "1.1"
summary: removes all but the largest connected part of a mask

components:
  - kind: filter
    name: largest_component
    summary: by default for each class; voxels that share a corner are connected
    options:
      foreground: {type: bool, default: false, help: "first for all classes as one, and then only for those that are named"}
      classes: {type: string_list, help: the classes to do it for}
