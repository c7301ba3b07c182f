name: csv_results
version: 0.1.0
abi: "1.1"
summary: writes a table of results

components:
  - kind: writer
    name: csv
    other_names: [volumes]
    summary: objects.csv, with a row for each object; or volumes.csv, with the voxels and the millilitres of each class in each case
    options:
      score_threshold: {type: float, default: 0, min: 0, max: 1, help: only the objects that score higher are listed}
