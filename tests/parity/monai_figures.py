"""Writes monai_figures.json: MONAI's losses, metrics and blending on inputs made by formulas.

Usage, with monai, scipy and torch installed: python monai_figures.py > monai_figures.json
tests/support/volume_test.hpp has the same formulas.
"""

import json
import math

import monai
import torch


def wave(shape, rate):
    return torch.sin(torch.arange(math.prod(shape), dtype=torch.float64) * rate).reshape(shape)


def blobs(shape, phase):
    """Classes 0 to 2, in smooth regions that touch the edges."""
    axes = torch.meshgrid(*(torch.arange(n, dtype=torch.float64) for n in shape), indexing="ij")
    level = sum(torch.sin(x * (0.3 + 0.1 * i) + phase * (i + 1)) for i, x in enumerate(axes))
    return (level > 0.3).long() + (level > 1.2).long()


def one_hot(labels):
    return torch.nn.functional.one_hot(labels, 3).movedim(-1, 1).float()


def losses(shape):
    logits = (3 * wave((2, 3, *shape), 0.7)).float().requires_grad_()
    target = one_hot(torch.stack([blobs(shape, 0), blobs(shape, 1)]))
    # The second case does not annotate class 2.
    weights = torch.tensor([2.0, 1.0, 1.5]) * torch.tensor([[1, 1, 1], [0, 1, 0]])
    dice = monai.losses.DiceLoss(softmax=True, reduction="none")(logits, target).reshape(2, 3)
    focal = monai.losses.FocalLoss(use_softmax=True, reduction="none")(logits, target)
    dice, focal = (weights * dice).mean(), 0.5 * (weights * focal.flatten(2).mean(2)).mean()
    (dice + focal).backward()
    gradient = logits.grad.flatten()[::37].tolist()
    return {"shape": shape, "dice": dice.item(), "focal": focal.item(), "gradient": gradient}


def metrics(shape, spacing):
    pair = one_hot(blobs(shape, 0.25)[None]), one_hot(blobs(shape, 0)[None])
    scores = {
        "dice": monai.metrics.compute_dice(*pair, include_background=False),
        "hd95": monai.metrics.compute_hausdorff_distance(*pair, percentile=95, spacing=spacing),
        "surface_dice": monai.metrics.compute_surface_dice(*pair, [1.0, 2.5], spacing=spacing),
    }
    return {"shape": shape, "spacing": spacing} | {k: v[0].tolist() for k, v in scores.items()}


def blend(shape, window, overlap):
    def network(x):
        """Depends on the whole window, and on the place in it."""
        return torch.cat([x - x.mean(), x.cumsum(2) + x.flip(-1)], 1)

    image = wave((1, 1, *shape), 0.37).float()
    result = monai.inferers.sliding_window_inference(image, window, 1, network, overlap, "gaussian")
    values = result.flatten()[:: result.numel() // 60 | 1].tolist()
    return {"shape": shape, "window": window, "overlap": overlap, "values": values}


figures = {
    "monai": monai.__version__,
    "losses": [losses((6, 7, 8)), losses((15, 17))],
    "metrics": [metrics((14, 21, 25), (3.0, 1.1, 0.7)), metrics((31, 40), (1.0, 1.0))],
    "blends": [
        blend((21, 17, 19), (8, 8, 8), 0.25),
        blend((5, 20, 16), (8, 12, 16), 0.5),
        blend((37, 23), (16, 8), 0.75),
    ],
}
print(json.dumps(figures))
