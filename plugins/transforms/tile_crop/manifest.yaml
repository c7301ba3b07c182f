name: tile_crop
version: 0.1.0
abi: "1.1"
summary: cuts a random tile out of a large image, to train on

components:
  - kind: transform
    name: tile_crop
    roles: [object_masks]
    summary: a square at the image's own resolution, mostly around an object
    options:
      size: {type: int, default: 640, min: 8, max: 100000, help: "the tile's side, in the image's pixels"}
      whole: {type: float, default: 0.1, min: 0, max: 1, help: "how often the image is left whole, as prediction also sees it"}
      anywhere: {type: float, default: 0.3, min: 0, max: 1, help: how often a tile is placed without regard to the objects}
