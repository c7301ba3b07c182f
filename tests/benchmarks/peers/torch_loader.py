"""Times a DataLoader of SSD's samples. Usage: COCO_FOLDER torchvision|OpenCV BATCH STEPS

It has no worker process: on one core, passing batches between processes would only cost time.
"""

import random
import sys
from pathlib import Path

import torch
from peers.serve import serve
from twins.ssd_data import SsdSamples


def main(root, library, batch, steps):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    samples = SsdSamples(Path(root), library)
    order = torch.utils.data.RandomSampler(samples, num_samples=int(batch) * (int(steps) + 1))
    batches = iter(torch.utils.data.DataLoader(samples, int(batch), sampler=order))
    next(batches)
    serve({}, lambda: next(batches), lambda fields: [(fields[1] > 0).sum().item()], [steps])


if __name__ == "__main__":
    main(*sys.argv[1:])
