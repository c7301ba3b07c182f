name: volume_masks
version: 0.1.0
abi: "1.0"
summary: volumes or DICOM series with label volumes, RTSTRUCT or SEG

components:
  - kind: dataset
    name: volume_masks
    overlay: mask_overlays
    summary: >-
      images/, with a volume or a folder of DICOM files for each case, and labels/ or masks/ with a
      volume, RTSTRUCT or SEG of the same stem; or a folder for each patient, with a DICOM series
      and its RTSTRUCT or SEG; alone, or in folders named for splits
    options:
      segment_names: {type: bool, default: true, help: "match the segments that a label file names to the classes by name, not by value"}
      test_last: {type: int, default: 0, min: 0, help: "take this many cases, the last by number, from train as the split test"}
      ignore: {type: int, help: the label value that counts for no loss or score}
