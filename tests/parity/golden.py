"""Figures of a PyTorch network whose weights and input come from a formula.

tests/support/golden.cpp gives a plugin's model the same weights and compares.
"""

import json

import numpy as np
import torch


def noise(name, shape):
    """Between -1 and 1: SplitMix64, seeded with the FNV-1a hash of the name."""
    seed = 0xCBF29CE484222325
    for byte in name.encode():
        seed = (seed ^ byte) * 0x100000001B3 % 2**64
    index = np.arange(1, int(np.prod(shape)) + 1, dtype=np.uint64)
    z = np.uint64(seed) + index * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return torch.from_numpy((z >> np.uint64(40)) / 2**23 - 1).reshape(shape)


def formula_weight(name, shape):
    u = noise(name, shape)
    if u.dim() >= 2:
        return u * (3 / u[0].numel()) ** 0.5
    if name.endswith("running_var"):
        return 1 + u / 2
    return 0.75 + u / 4 if name.endswith("weight") else u / 10


def describe(outputs):
    figures = []
    for output in outputs:
        flat = output.detach().flatten()
        # Evenly spread, and densely over the end, where a detector's smallest maps are.
        size = len(flat)
        index = sorted({*range(0, size, size // 31), *range(size - 1, max(size - 400, -1), -13)})
        figures.append(
            {
                "shape": list(output.shape),
                "rms": flat.square().mean().sqrt().item(),
                "index": index,
                "value": [round(value, 9) for value in flat[index].tolist()],
            }
        )
    return figures


def describe_gradient(name, gradient):
    """Its length, and its product with the noise of that name, which every element moves."""
    return [gradient.norm().item(), (gradient * noise(name, gradient.shape)).sum().item()]


def write_golden(path, network, input_shape, gradient_names):
    network.double()
    state = {k: v for k, v in network.state_dict().items() if v.is_floating_point()}
    for name, tensor in state.items():
        tensor.copy_(formula_weight(name, tensor.shape).float())
    image = noise("input", input_shape)
    golden = {"input_shape": input_shape, "state": {k: list(v.shape) for k, v in state.items()}}
    golden["eval"] = describe(network.eval()(image))
    outputs = network.train()(image)
    golden["train"] = describe(outputs)
    sum(output.square().mean() for output in outputs).backward()
    golden["gradient_norms"] = {
        name: network.get_parameter(name).grad.norm().item() for name in gradient_names
    }
    path.write_text(json.dumps(golden) + "\n")
