"""Times our warp of a 128^3 crop and MONAI's, with the same settings.

Ours has one thread. MONAI has two, since on one PyTorch blurs with a kernel that needs over 30 GB.

Usage: warp.py PATH/TO/warp_benchmark
"""

import math
import statistics
import subprocess
import sys
import time

import monai
import torch

COUNT = 5
SIDE = 128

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

times = []
for _ in range(COUNT):
    start = time.perf_counter()
    warp(sample)
    times.append(time.perf_counter() - start)
peer = statistics.median(times)
ours = statistics.median(map(float, subprocess.check_output([sys.argv[1], str(COUNT)]).split()))
print(f"Warp of {SIDE}^3, median of {COUNT}: ours {ours:.3f} s, ", end="")
print(f"MONAI {monai.__version__} {peer:.3f} s, ratio {peer / ours:.1f}")
