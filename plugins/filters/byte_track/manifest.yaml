name: byte_track
version: 0.1.0
abi: "1.1"
summary: follows objects from frame to frame

components:
  - kind: filter
    name: byte_track
    roles: [object_masks]
    summary: ByteTrack, for each class alone; it gives each object an id, and drops those on no track
    options:
      score_threshold: {type: float, min: 0.001, max: 0.999, help: "a detection that scores higher may start a track; by default, predict.score_threshold"}
      least_share: {type: float, default: 0.2, min: 0, max: 1, help: "one that scores this share of the threshold may still continue a track"}
      patience: {type: float, default: 1, min: 0, max: 3600, help: "the seconds for which a lost object keeps its id; a folder counts as 30 frames a second"}
