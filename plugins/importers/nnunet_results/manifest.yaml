name: nnunet_results
version: 0.1.0
abi: "1.1"
summary: opens the results folders of nnU-Net v2

components:
  - kind: importer
    name: nnunet_results
    summary: a folder TRAINER__PLANS__CONFIGURATION, or one of its folds, as a checkpoint
    folder:
      documents: [plans.json, dataset.json]
      weights: [checkpoint_final.pth, checkpoint_best.pth, checkpoint_latest.pth]
      members: ["fold_[0-9]*", fold_all]
