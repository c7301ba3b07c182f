name: binary_mask
version: 0.1.0
abi: "1.0"
summary: one class against the background, pixel by pixel

components:
  - kind: codec
    name: binary_mask
    summary: masks to targets from 0 to 1, and one of the model's maps to the prediction
    options:
      output: {type: string, help: the map that is the prediction; by default the last}
