"""Writes deform_conv.json: torchvision's deformable convolution and its gradients.

Usage, with torchvision installed: python deform_conv.py > deform_conv.json
"""

import json
import math

import torch
import torchvision


def case(stride, groups, modulated):
    h, w = (5 - 1) // stride + 1, (6 - 1) // stride + 1
    shapes = {"x": (2, 4, 5, 6), "offsets": (2, 18 * groups, h, w), "weight": (3, 4, 3, 3)}
    if modulated:
        shapes["scales"] = (2, 9 * groups, h, w)
    given = {
        name: (2 * torch.sin(torch.arange(math.prod(shape), dtype=torch.float64) * 0.7) + 0.01)
        .reshape(shape)
        .requires_grad_()
        for name, shape in shapes.items()
    }
    y = torchvision.ops.deform_conv2d(
        given["x"], given["offsets"], given["weight"], None, stride, 1, mask=given.get("scales")
    )
    y.square().mean().backward()

    def some(tensor):
        return [round(value, 7) for value in tensor.flatten()[::7].tolist()]

    gradients = {name: some(tensor.grad) for name, tensor in given.items()}
    return {"stride": stride, "shapes": shapes, "y": some(y), "gradients": gradients}


print(json.dumps([case(1, 1, False), case(2, 2, True)]))
