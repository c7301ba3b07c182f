"""What the twins share."""

import re

from torch import nn


def conv(inputs, outputs, kernel, stride=1, dilation=1, bias=False):
    """Keeps the size at stride 1."""
    sides = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = [dilation * (side - 1) // 2 for side in sides]
    return nn.Conv2d(inputs, outputs, sides, stride, padding, dilation, bias=bias)


class ConvBn(nn.Module):
    def __init__(self, inputs, outputs, kernel, dilation=1):
        super().__init__()
        self.conv = conv(inputs, outputs, kernel, dilation=dilation)
        self.bn = nn.BatchNorm2d(outputs)

    def forward(self, x):
        return self.bn(self.conv(x))


class Trunk(nn.Module):
    """A stem, and ResNet-50's four stages of `block(inputs, planes, stride, first)`."""

    def __init__(self, stem, block):
        super().__init__()
        self.conv1, self.bn1 = stem, nn.BatchNorm2d(64)
        inputs = 64
        for stage, depth in enumerate([3, 4, 6, 3]):
            planes = 64 << stage
            blocks = [block(inputs, planes, 2 if stage else 1, True)]
            inputs = 4 * planes
            blocks += [block(inputs, planes, 1, False) for _ in range(depth - 1)]
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))

    def forward(self, x):
        maps = [nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1)]
        for stage in (self.layer1, self.layer2, self.layer3, self.layer4):
            maps.append(stage(maps[-1]))
        return maps[1:]


def renamed(state, renamings):
    """Applies each pair of a pattern and its replacement to the tensors' names, in turn."""
    for pattern, replacement in renamings:
        state = {re.sub(pattern, replacement, name): value for name, value in state.items()}
    return state
