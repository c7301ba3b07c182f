name: intensity
version: 0.1.0
abi: "1.0"
summary: brings scanner values to the range of a network

components:
  - kind: transform
    name: intensity
    deterministic: true
    summary: a fixed window to -1 .. 1, as for CT, or each case to mean 0 and deviation 1, as for MR
    options:
      method: {type: string_list, choices: [auto, window, zscore, none], help: "for each channel, or for all; auto follows the training data"}
      window: {type: float_list, help: "the lowest and the highest value, for each channel or for all; giving it implies the method"}
