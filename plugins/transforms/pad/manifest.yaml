name: pad
version: 0.1.0
abi: "1.0"
summary: pads a sample to a size that the network takes

components:
  - kind: transform
    name: pad
    deterministic: true
    summary: zeros on both sides of each axis, up to the next multiple
    options:
      multiple: {type: int, min: 1, max: 4096, help: "by default, what the model asks for"}
