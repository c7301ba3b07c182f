name: reorient
version: 0.1.0
abi: "1.0"
summary: turns volumes to one orientation

components:
  - kind: transform
    name: reorient
    deterministic: true
    summary: swaps and reverses axes, without resampling, so that x, y and z run nearest to left, back and up (LPS)
