"""the SSD loader on one core, against a PyTorch DataLoader"""

import json
import os
import statistics

from contest import in_turn, peer, require_close, run
from report import print_head, print_row

BATCH, STEPS = 8, 39


def measure(options):
    data = options.data / "coco"
    ours = [options.build / "tests/step_benchmark", "--plugin", "ssd_resnet34", "--time", "load"]
    ours += ["--data", data, "--batch-size", BATCH, "--steps", STEPS]
    commands = {"ours": [*ours, "--workers", 1, "--threads", 1]}
    for library in ("torchvision", "OpenCV"):
        commands[f"`DataLoader` with {library}"] = peer("torch_loader", data, library, BATCH, STEPS)
    core = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
    rates, positives = {name: [] for name in commands}, {}
    for name in in_turn(commands, min(options.rounds, 3)):
        _, *steps = map(json.loads, run([*core, *commands[name]])[1].splitlines())
        rates[name].append(BATCH * STEPS / sum(step["seconds"] for step in steps))
        positives[name] = statistics.mean(step["check"][0] for step in steps) / BATCH
        # The draws differ, so this holds only on average.
        require_close("the matched anchors", [positives["ours"]], [positives[name]], 0.15)

    print_head("The SSD loader", "Loader", "Samples/s a core", "Ratio of ours", "Matches a sample")
    for name, values in rates.items():
        rate = statistics.median(values)
        ratio = statistics.median(rates["ours"]) / rate
        print_row(name, f"{rate:.0f}", f"{ratio:.2f}x", f"{positives[name]:.1f}")
