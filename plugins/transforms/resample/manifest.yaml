name: resample
version: 0.1.0
abi: "1.0"
summary: brings volumes to one voxel size

components:
  - kind: transform
    name: resample
    deterministic: true
    summary: linear for images, nearest for masks; samples without a known spacing stay as they are
    options:
      spacing: {type: float_list, min: 1e-6, help: "millimetres along the patient's z, y and x, or one for all; by default the training data's median"}
