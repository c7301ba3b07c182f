"""Runs a twin eagerly, on the saved batch's first image. Usage: FOLDER THREADS DEVICE"""

import sys
from pathlib import Path

import torch
from peers.serve import serve
from safetensors.torch import load_file
from twins import Twin


def main(folder, threads, device):
    torch.set_num_threads(int(threads))
    torch.backends.cudnn.benchmark = True
    network = Twin(Path(folder, "weights.safetensors")).network.to(device).eval()
    image = load_file(Path(folder, "batch.safetensors"), device)["image"][:1]

    @torch.inference_mode()
    def predict():
        network(image)
        if image.is_cuda:
            torch.cuda.synchronize(device)

    serve({}, predict)


if __name__ == "__main__":
    main(*sys.argv[1:])
