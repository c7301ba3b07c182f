name: ssd_crop
version: 0.1.0
abi: "1.1"
summary: SSD's random crop

components:
  - kind: transform
    name: ssd_crop
    roles: [object_masks]
    summary: a random window, which keeps the objects whose centres it holds
    options:
      min_side: {type: float, default: 0.3, min: 0.01, max: 1, help: the least share of each side that a window spans}
      overlap_levels:
        type: float_list
        default: [0.1, 0.3, 0.5, 0.7, 0.9]
        min: 0
        max: 1
        help: >-
          one of these, or no crop, is drawn; a window is redrawn if its IoUs with the objects reach
          both below the level and 0.2 above it
