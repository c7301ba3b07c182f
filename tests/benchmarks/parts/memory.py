"""resident memory over 2,000 steps, with validation, checkpoints and the report"""

import json
import statistics

from contest import watch_memory
from report import print_head, print_row
from works import works_in

STEPS = 2000
# An epoch has 50 steps.
COMMON = ["dataset.train=100", "dataset.val=8", "checkpoint.keep=1", "data.cache=0"]
SMALL = {
    "ssd_resnet34": ["input_size=64", "dataset.size=64"],
    "unet_pipe": ["dataset.size=16"],
    "pranet": ["input_size=64", "dataset.size=64", "train.scales=1"],
    "fastpose": ["input_size=64,64", "dataset.size=64"],
    "dfine": ["input_size=64", "dataset.size=64"],
}


def watch(command, log):
    """Pairs of the latest step and the resident MiB."""
    pairs = []
    for size in watch_memory(command):
        if lines := log.read_text().split("\n")[:-1] if log.exists() else []:
            pairs.append((json.loads(lines[-1])["step"], size))
    return pairs


def measure(options):
    spans = [(200, 400), (1000, 1200), (STEPS - 200, STEPS)]
    print_head("Resident MiB", "Work", *(f"Steps {a} to {b}" for a, b in spans), "Growth")
    for work in works_in(SMALL, options):
        out = options.scratch / f"memory-{work.plugin}"
        command = [options.build / "bin/toolkit-train", "--plugin", work.plugin, "--out", out]
        command += [word for key in COMMON + SMALL[work.plugin] for word in ("--set", key)]
        command += ["--batch-size", 2, "--epochs", STEPS // 50, "--max-steps", STEPS]
        pairs = watch([*command, *options.our_flags], out / "metrics.jsonl")
        sizes = [statistics.median(mib for step, mib in pairs if a <= step < b) for a, b in spans]
        growth = f"{sizes[-1] / sizes[0] - 1:+.1%}"
        print_row(f"`{work.plugin}`", *(f"{size:.0f}" for size in sizes), growth)
