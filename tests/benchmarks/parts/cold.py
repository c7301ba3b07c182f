"""from a new process to one image's prediction, against PyTorch"""

import statistics

import numpy as np
from contest import in_turn, peer, run
from report import print_head, print_row
from works import write_picture


def write_input(work, folder):
    if work.plugin != "unet_pipe":
        return write_picture(folder / "picture.jpg")
    np.save(folder / "volume.npy", np.random.default_rng(0).random((64, 64, 64), np.float32))
    return folder / "volume.npy"


def measure(options):
    print_head(
        "From a new process to one prediction, in seconds", "Work", "Ours", "PyTorch", "Share"
    )
    for work in options.works:
        if work.only_predicts:
            continue
        weights = work.save(options, 1) / "weights.safetensors"
        source = write_input(work, options.scratch)
        ours = [options.build / "bin/toolkit-predict", "--checkpoint", weights, source]
        ours += ["--detector", "none"]
        commands = {
            "ours": [*ours, "--out", weights.parent / "predicted", *options.our_flags],
            "theirs": peer("torch_cold", weights, source, options.threads),
        }
        times = {name: [] for name in commands}
        for name in in_turn(commands, options.rounds):
            times[name].append(run(commands[name])[0])
        ours, theirs = map(statistics.median, times.values())
        print_row(f"`{work.name}`", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}")
