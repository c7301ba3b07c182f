name: heatmap_mse
version: 0.1.0
abi: "1.0"
summary: the squared error of joints' maps

components:
  - kind: loss
    name: heatmap_mse
    summary: half the mean over all cells, with unlabelled joints as zeros; also logs PCK as acc
