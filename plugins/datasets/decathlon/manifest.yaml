name: decathlon
version: 0.1.0
abi: "1.0"
summary: the layouts of the Medical Segmentation Decathlon and of nnU-Net v2

components:
  - kind: dataset
    name: decathlon
    other_names: [nnunet, msd]
    overlay: mask_overlays
    summary: dataset.json with imagesTr/ and labelsTr/ or with a table of cases, and perhaps labelsTs/ and splits_final.json
    options:
      splits_entry: {type: int, default: 0, min: 0, help: "the entry of splits_final.json, from 0, that gives train and val without --fold"}
      read_lists: {type: bool, default: true, help: "read dataset.json's validation list and table of cases, and give --fold the folds of splits_final.json"}
      splits: {type: path, help: "splits_final.json, if it is not beside dataset.json"}
      segment_names: {type: bool, default: true, help: "match the segments that a label file names to the classes by name, not by value"}
      test_last: {type: int, default: 0, min: 0, help: "take this many cases, the last by number, from train as the split test"}
      ignore: {type: int, help: the label value that counts for no loss or score}
