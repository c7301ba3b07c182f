"""Warps a 128^3 crop with MONAI, by the settings of the transform `patches`.

It has two threads, since on one PyTorch blurs with a kernel that needs over 30 GB.
"""

import math

import monai
import torch
from peers.serve import serve

SIDE = 128


def main():
    torch.set_num_threads(2)
    warp = monai.transforms.Rand3DElasticd(
        keys=["image", "mask"],
        mode=["bilinear", "nearest"],
        padding_mode=["border", "zeros"],
        spatial_size=[SIDE] * 3,
        prob=1,
        sigma_range=(10, 50),
        magnitude_range=(600, 1200),
        rotate_range=[math.pi / 12] * 3,
        shear_range=[math.pi / 18] * 6,
        translate_range=[0.05 * SIDE] * 3,
        scale_range=[0.2] * 3,
    ).set_random_state(0)
    image = torch.rand(1, SIDE, SIDE, SIDE)
    sample = {"image": image, "mask": (image * 10).byte()}
    serve({"version": monai.__version__}, lambda: warp(sample))


if __name__ == "__main__":
    main()
