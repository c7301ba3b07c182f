name: reorient
version: 0.1.0
abi: "1.0"
summary: turns volumes to one orientation

components:
  - kind: transform
    name: reorient
    deterministic: true
    summary: swaps and reverses axes, without resampling, so that x, y and z run nearest to left, back and up (LPS)
    options:
      to: {type: string, default: LPS, choices: [LPS, RAS, file], help: "where x, y and z are to run; file leaves them as they are stored"}
      transpose: {type: int_list, min: 0, max: 2, help: "after that, the axes z, y and x become these former ones, counted from z as 0"}
