name: head_neck
version: 0.1.0
abi: "1.0"
summary: head-and-neck CT with a file for each of nine organs

components:
  - kind: dataset
    name: head_neck
    other_names: [pddca]
    overlay: mask_overlays
    summary: >-
      a folder for each case, with img_crp_v2.npy and structures/ORGAN_crp_v2.npy, or with img.nrrd
      and structures/ORGAN.nrrd; alone, or in folders named for splits. Organs may be absent
    options:
      test_last: {type: int, default: 0, min: 0, help: "take this many cases, the last by number, from train as the split test"}
