"""The least that a script does for one prediction: it draws no first weights, and neither decodes
nor writes the outputs. Usage: WEIGHTS PICTURE|VOLUME.npy THREADS"""

import sys

import numpy as np
import torch
from PIL import Image
from twins import Twin


def read(path, recipe):
    if path.endswith(".npy"):
        volume = torch.from_numpy(np.load(path))[None]
        return (volume - volume.mean()) / volume.std()
    picture = Image.open(path).convert("RGB").resize(recipe["input_size"][::-1], Image.BILINEAR)
    mean, std = (torch.tensor(recipe["transforms"]["normalize"][key]) for key in ("mean", "std"))
    return ((torch.from_numpy(np.array(picture)) / 255 - mean) / std).permute(2, 0, 1)


def main(weights, source, threads):
    torch.set_num_threads(int(threads))
    twin = Twin(weights)
    with torch.inference_mode():
        print(twin.network.eval()(read(source, twin.recipe)[None])[-1].max().item())


if __name__ == "__main__":
    main(*sys.argv[1:])
