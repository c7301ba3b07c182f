name: torch_module
version: 0.1.0
abi: "1.0"
summary: a torch::nn::Module, for binary segmentation

components:
  - kind: model
    name: torch_module
    options:
      width: {type: int, default: 16, min: 1, max: 1024, help: the channels of the hidden layer}
    description: {channels: 3}
