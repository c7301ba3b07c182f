"""The plugins unet_pipe, in 3D with batch norm, and dice_focal in PyTorch."""

from collections import OrderedDict

import torch
from torch import nn

SMOOTHING = 1e-5
IGNORED = 255


def named(**layers):
    return nn.Sequential(OrderedDict(layers))


def double_conv(inputs, outputs, stride):
    first = named(
        conv=nn.Conv3d(inputs, outputs, 3, stride, 1, bias=False),
        norm=nn.BatchNorm3d(outputs),
        act=nn.LeakyReLU(inplace=True),
    )
    return named(conv=nn.Sequential(first, named(conv=nn.Conv3d(outputs, outputs, 3, 1, 1))))


def up(inputs, outputs):
    return named(upsample=nn.ConvTranspose3d(inputs, outputs, 2, 2))


class UNet(nn.ModuleDict):
    def __init__(self, channels, classes, width, depth):
        super().__init__()
        self.depth = depth
        f = [min(width << level, 1024) for level in range(depth + 1)]
        self["encoder_0_Conv_conv"] = nn.Conv3d(channels, width, 3, 2, 1, bias=False)
        self["encoder_0_Conv_norm"] = nn.BatchNorm3d(width)
        for n in range(1, depth + 1):
            self[f"encoder_{n}_Down"] = double_conv(f[n - 1], f[n], 2)
        for n, i in enumerate(range(depth, 0, -1)):
            self[f"decoder_{n}_Up"] = up(f[i], f[i - 1])
            self[f"decoder_{n}_Conv1x1x1"] = nn.Conv3d(2 * f[i - 1], f[i], 1)
            self[f"decoder_{n}_Conv"] = double_conv(f[i], f[i - 1], 1)
        last = min(width // 2, 32)
        self[f"decoder_{depth}_Up"] = up(width, last)
        self[f"decoder_{depth}_out"] = nn.Conv3d(last, classes + 1, 3, 1, 1)

    def forward(self, image):
        x = self["encoder_0_Conv_norm"](self["encoder_0_Conv_conv"](image))
        x = nn.functional.leaky_relu_(x)
        skips = []
        for n in range(1, self.depth + 1):
            skips.append(x)
            x = self[f"encoder_{n}_Down"](x)
        for n in range(self.depth):
            x = torch.cat([self[f"decoder_{n}_Up"](x), skips.pop()], 1)
            x = self[f"decoder_{n}_Conv"](self[f"decoder_{n}_Conv1x1x1"](x))
        x = nn.functional.leaky_relu_(self[f"decoder_{self.depth}_Up"](x))
        return [self[f"decoder_{self.depth}_out"](x)]


def network(recipe, description):
    model = recipe["model"]
    classes = len(description["classes"])
    return UNet(description["channels"], classes, model["n_feat"], model["depth"])


def loss(outputs, batch, options):
    """For masks of one layer, with every class annotated and of equal weight."""
    log_p = outputs[0].log_softmax(1)
    p = log_p.exp()
    mask, voxels = batch["mask"], (2, 3, 4)
    valid = (mask != IGNORED).float()
    target = torch.zeros_like(p).scatter_(1, mask.long().clamp_(max=p.shape[1] - 1), valid)
    total = (p * valid).sum(voxels) + target.sum(voxels)
    dice = 1 - (2 * (p * target).sum(voxels) + SMOOTHING) / (total + SMOOTHING)
    focal = -((1 - p) ** options["gamma"] * log_p * target).sum(voxels) / valid.sum(voxels)
    return options["dice"] * dice.mean() + options["focal"] * focal.mean()
