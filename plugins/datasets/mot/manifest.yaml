name: mot
version: 0.1.0
abi: "1.1"
summary: tracked boxes, as the MOT challenges and CVAT have them

components:
  - kind: dataset
    name: mot
    overlay: box_overlays
    # Its files often stay in a dataset that was converted from them.
    priority: -1
    summary: >-
      a folder for each sequence, with gt/gt.txt and its frames in img1/; alone, beside others, or in
      folders named for splits
