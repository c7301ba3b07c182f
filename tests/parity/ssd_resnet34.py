"""SSD-ResNet34 in PyTorch. Run it to rewrite ssd_resnet34.json; it needs torch and numpy."""

import math
from pathlib import Path

import torch
from golden import write_golden
from torch import nn
from torch.nn import functional


def conv(inputs, outputs, kernel, stride=1, padding=0, groups=1):
    return nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)


def same_max_pool(x):
    padding = []
    for size in (x.shape[3], x.shape[2]):
        total = max(0, (math.ceil(size / 2) - 1) * 2 + 3 - size)
        padding += [total // 2, total - total // 2]
    return functional.max_pool2d(functional.pad(x, padding, value=-math.inf), 3, 2)


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride=1):
        super().__init__()
        self.conv1, self.bn1 = conv(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs, 3, 1, 1), nn.BatchNorm2d(outputs)
        self.down_sample_layer = nn.Sequential()
        if inputs != outputs:
            self.down_sample_layer.extend(
                [conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)]
            )

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.down_sample_layer(x)).relu_()


class Trunk(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = conv(3, 64, 7, 2, 3), nn.BatchNorm2d(64)
        self.pool = same_max_pool
        self.layer1 = nn.Sequential(*(Block(64, 64) for _ in range(3)))
        self.layer2 = nn.Sequential(Block(64, 128, 2), *(Block(128, 128) for _ in range(3)))
        self.layer3 = nn.Sequential(Block(128, 256), *(Block(256, 256) for _ in range(5)))

    def forward(self, x):
        x = self.pool(self.bn1(self.conv1(x)).relu_())
        return self.layer3(self.layer2(self.layer1(x)))


def branches(values):
    return nn.ModuleList(
        nn.Sequential(
            conv(width, width, 3, 1, 1, width),
            nn.BatchNorm2d(width, 1e-3, 0.03),
            nn.ReLU6(),
            nn.Conv2d(width, anchors * values, 1),
        )
        for width, anchors in [(256, 4), (512, 6), (512, 6), (256, 6), (256, 4), (256, 4)]
    )


class SsdResNet34(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.values = (4, classes + 1)
        extras = [(256, 256, 512, 2), (512, 256, 512, 2), (512, 128, 256, 2)]
        extras += [(256, 128, 256, 1)] * 2
        blocks = nn.ModuleList(
            nn.Sequential(conv(a, b, 1), nn.ReLU(), conv(b, c, 3, stride, stride - 1), nn.ReLU())
            for a, b, c, stride in extras
        )
        self.feature_extractor = nn.ModuleDict({"module": Trunk(), "additional_blocks": blocks})
        self.multi_box = nn.ModuleDict(
            {"multi_loc_layers": branches(4), "multi_cls_layers": branches(classes + 1)}
        )

    def forward(self, image):
        maps = [self.feature_extractor.module(image)]
        for block in self.feature_extractor.additional_blocks:
            maps.append(block(maps[-1]))
        outputs = []
        for heads, values in zip(self.multi_box.values(), self.values, strict=True):
            levels = [head(x).movedim(1, 3).flatten(1) for head, x in zip(heads, maps, strict=True)]
            outputs.append(torch.cat(levels, 1).unflatten(1, (-1, values)))
        return outputs


if __name__ == "__main__":
    # The stem's output has one odd side and one even, for both kinds of "same" padding.
    write_golden(
        Path(__file__).with_suffix(".json"),
        SsdResNet34(classes=2),
        [3, 3, 258, 260],
        [
            "feature_extractor.module.conv1.weight",
            "feature_extractor.module.layer3.0.down_sample_layer.0.weight",
            "feature_extractor.additional_blocks.2.2.weight",
            "multi_box.multi_cls_layers.1.0.weight",
        ],
    )
