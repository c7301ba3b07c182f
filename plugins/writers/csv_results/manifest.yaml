name: csv_results
version: 0.1.0
abi: "1.1"
summary: writes a table of results

components:
  - kind: writer
    name: csv
    other_names: [volumes]
    summary: volumes.csv, with the voxels and the millilitres of each class in each case
