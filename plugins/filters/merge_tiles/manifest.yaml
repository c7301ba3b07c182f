name: merge_tiles
version: 0.1.0
abi: "1.1"
summary: finds small objects in large images, tile by tile

components:
  - kind: filter
    name: merge_tiles
    roles: [object_masks]
    summary: has an image predicted whole and in tiles, and makes one object of what several of those show
    options:
      tile_size: {type: int, default: 0, min: 0, max: 100000, help: "a tile's side, in the image's pixels; 0 cuts none"}
      tile_overlap: {type: float, default: 0.2, min: 0, max: 0.9, help: the least share of a tile that its neighbour shows too}
