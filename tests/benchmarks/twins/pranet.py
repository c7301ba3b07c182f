"""The plugins pranet, on Res2Net-50, and structure_loss in PyTorch."""

import torch
from torch import nn
from torch.nn import functional

from twins.layers import ConvBn, Trunk, conv

WIDTH = 32


class Res2NetBlock(nn.Module):
    def __init__(self, inputs, planes, stride, first):
        super().__init__()
        self.stride, self.first = stride, first
        width = 26 * planes // 64
        self.conv1, self.bn1 = conv(inputs, 4 * width, 1), nn.BatchNorm2d(4 * width)
        self.convs = nn.ModuleList(conv(width, width, 3, stride) for _ in range(3))
        self.bns = nn.ModuleList(nn.BatchNorm2d(width) for _ in range(3))
        self.conv3, self.bn3 = conv(4 * width, 4 * planes, 1), nn.BatchNorm2d(4 * planes)
        self.downsample = nn.Sequential()
        if first:
            pool = nn.AvgPool2d(stride, ceil_mode=True, count_include_pad=False)
            self.downsample.append(pool if stride > 1 else nn.Identity())
            self.downsample.extend([conv(inputs, 4 * planes, 1), nn.BatchNorm2d(4 * planes)])

    def forward(self, x):
        groups = list(self.bn1(self.conv1(x)).relu_().chunk(4, 1))
        for i in range(3):
            y = groups[i] if i == 0 or self.first else groups[i - 1] + groups[i]
            groups[i] = self.bns[i](self.convs[i](y)).relu_()
        if self.first:
            groups[3] = functional.avg_pool2d(groups[3], 3, self.stride, 1)
        return self.bn3(self.conv3(torch.cat(groups, 1))).add_(self.downsample(x)).relu_()


class ReceptiveFieldBlock(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.branch0 = nn.Sequential(ConvBn(inputs, WIDTH, 1))
        self.branch1, self.branch2, self.branch3 = (
            nn.Sequential(
                ConvBn(inputs, WIDTH, 1),
                ConvBn(WIDTH, WIDTH, (1, reach)),
                ConvBn(WIDTH, WIDTH, (reach, 1)),
                ConvBn(WIDTH, WIDTH, 3, reach),
            )
            for reach in (3, 5, 7)
        )
        self.conv_cat, self.conv_res = ConvBn(4 * WIDTH, WIDTH, 3), ConvBn(inputs, WIDTH, 1)

    def forward(self, x):
        branches = (self.branch0, self.branch1, self.branch2, self.branch3)
        joined = self.conv_cat(torch.cat([branch(x) for branch in branches], 1))
        return joined.add_(self.conv_res(x)).relu_()


def doubled(x):
    return functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)


def resized_like(x, other):
    return functional.interpolate(x, other.shape[2:], mode="bilinear")


class PartialDecoder(nn.Module):
    def __init__(self):
        super().__init__()
        multiples = {f"_upsample{n}": 1 for n in (1, 2, 3, 4)}
        multiples |= {"_upsample5": 2, "_concat2": 2, "_concat3": 3, "4": 3}
        for name, multiple in multiples.items():
            self.add_module(f"conv{name}", ConvBn(multiple * WIDTH, multiple * WIDTH, 3))
        self.conv5 = conv(3 * WIDTH, 1, 1, bias=True)

    def forward(self, r2, r3, r4):
        coarse = doubled(r4)
        middle = torch.cat([self.conv_upsample1(coarse) * r3, self.conv_upsample4(coarse)], 1)
        middle = self.conv_upsample5(doubled(self.conv_concat2(middle)))
        fine = self.conv_upsample2(doubled(coarse)) * self.conv_upsample3(doubled(r3)) * r2
        return self.conv5(self.conv4(self.conv_concat3(torch.cat([fine, middle], 1))))


class PraNet(nn.Module):
    def __init__(self):
        super().__init__()
        stem = nn.Sequential()
        for inputs, stride in [(3, 2), (32, 1)]:
            stem.extend([conv(inputs, 32, 3, stride), nn.BatchNorm2d(32), nn.ReLU(inplace=True)])
        self.resnet = Trunk(stem.append(conv(32, 64, 3)), Res2NetBlock)
        self.rfb2_1, self.rfb3_1, self.rfb4_1 = map(ReceptiveFieldBlock, (512, 1024, 2048))
        self.agg1 = PartialDecoder()
        self.attentions = [
            self.add_attention("ra4", 2048, 256, [5, 5, 5], 1),
            self.add_attention("ra3", 1024, 64, [3, 3], 3),
            self.add_attention("ra2", 512, 64, [3, 3], 3),
        ]

    def add_attention(self, prefix, inputs, width, kernels, last_kernel):
        layers = [ConvBn(inputs, width, 1), *(ConvBn(width, width, k) for k in kernels)]
        layers.append(ConvBn(width, 1, last_kernel))
        for n, layer in enumerate(layers, 1):
            self.add_module(f"{prefix}_conv{n}", layer)
        return layers

    def forward(self, image):
        _, x2, x3, x4 = self.resnet(image)
        maps = [self.agg1(self.rfb2_1(x2), self.rfb3_1(x3), self.rfb4_1(x4))]
        for features, layers in zip((x4, x3, x2), self.attentions, strict=True):
            guess = resized_like(maps[-1], features)
            x = layers[0](features * (1 - guess.sigmoid()))
            for layer in layers[1:-1]:
                x = layer(x).relu_()
            maps.append(guess + layers[-1](x))
        return [resized_like(logits, image) for logits in maps]


def network(recipe, description):
    return PraNet()


def box_mean(maps, window):
    """By running sums, as the plugin does; avg_pool2d would take window^2 additions a pixel."""
    x = functional.pad(maps, [window // 2 + 1, window // 2] * 2)
    for axis in (2, 3):
        running, size = x.cumsum(axis), maps.shape[axis]
        x = running.narrow(axis, window, size) - running.narrow(axis, 0, size)
    return x / window**2


def loss(outputs, batch, options):
    target, pixels = batch["mask"], (1, 2, 3)
    weight = 1 + options["edge_weight"] * (box_mean(target, options["window"]) - target).abs()
    weighted_target = weight * target
    weight_total, target_total = weight.sum(pixels), weighted_target.sum(pixels)
    total = 0
    for logits in outputs:
        errors = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
        probability = logits.sigmoid()
        shared = (weighted_target * probability).sum(pixels)
        either = (weight * probability).sum(pixels) + target_total - shared
        bce = (weight * errors).sum(pixels) / weight_total
        total = total + (bce + 1 - (shared + 1) / (either + 1)).mean()
    return total
