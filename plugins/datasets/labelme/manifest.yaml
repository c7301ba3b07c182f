name: labelme
version: 0.1.0
abi: "1.1"
summary: boxes and outlines in labelme's JSON

components:
  - kind: dataset
    name: labelme
    overlay: box_overlays
    # Its files often stay in a dataset that was converted from them.
    priority: -1
    summary: >-
      a JSON file for each image, as labelme and AnyLabeling write them, anywhere below the folder;
      folders named train, val or test make splits
    options:
      overhang: {type: float, default: 0.05, min: 0, help: "where a file lacks its image's size, a shape may pass the edge by this share of the image"}
