name: intensity
version: 0.1.0
abi: "1.1"
summary: brings scanner values to the range of a network

components:
  - kind: transform
    name: intensity
    roles: [object_masks]
    deterministic: true
    summary: a fixed window to -1 .. 1, as for CT, or each case to mean 0 and deviation 1, as for MR
    options:
      method: {type: string_list, choices: [auto, window, ct, zscore, zscore_nonzero, rescale, rgb, none], help: "for each channel, or for all; auto follows the training data"}
      window: {type: float_list, help: "the lowest and the highest value, for each channel or for all; giving it implies the method"}
      mean: {type: float_list, help: "for ct, what is subtracted after clipping to the window; by default the labelled training voxels'"}
      std: {type: float_list, min: 1e-8, help: "and what that is divided by"}
      any_modality: {type: bool, default: false, help: "take a scan of another modality than the training data's"}
