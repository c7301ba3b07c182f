name: synthetic_volumes
version: 0.1.0
abi: "1.0"
summary: generated volumes of two kinds of organ in noise

components:
  - kind: dataset
    name: synthetic_volumes
    overlay: mask_overlays
    summary: a bright ball and a dark box in each volume
    options:
      size: {type: int, default: 32, min: 16, max: 512, help: the volumes' side}
      train: {type: int, default: 64, min: 1, max: 10000000, help: volumes to train on}
      val: {type: int, default: 8, min: 0, max: 10000000, help: volumes to validate on}
      test: {type: int, default: 16, min: 0, max: 10000000, help: volumes that training never sees}
