"""the share of a training step that waits for data, on four real datasets"""

import json

from contest import run
from report import print_head, print_row
from works import works_in

STEPS = 6
# For each plugin, its dataset's folder and what more toolkit-train is told.
DATASETS = {
    "ssd_resnet34": ("bccd", []),
    "unet_pipe": ("hippocampus", ["--set", "transforms.patches.size=64"]),
    "pranet": ("polyp", ["--set", "train.scales=1"]),
    "fastpose": ("coco", ["--no-plan"]),
    "dfine": ("bccd", ["--set", "input_size=640"]),
}


def measure(options):
    print_head("Waiting for data", "Work", "Data", "Step, ms", "Wait, ms", "Share")
    for work in works_in(DATASETS, options):
        dataset, flags = DATASETS[work.plugin]
        out = options.scratch / f"wait-{work.plugin}"
        command = [options.build / "bin/toolkit-train", "--plugin", work.plugin, "--out", out]
        command += ["--data", options.data / dataset, "--batch-size", work.batch, "--skip-bad"]
        command += ["--backbone", "none", "--no-eval", "--log-every", 1, "--max-steps", 1 + STEPS]
        run([*command, *flags, *options.our_flags])
        # The first step waits for the workers to start.
        steps = list(map(json.loads, (out / "metrics.jsonl").read_text().splitlines()))[1:]
        whole, wait = (sum(step[key] for step in steps) for key in ("seconds", "data_seconds"))
        print_row(
            f"`{work.plugin}`, batch {work.batch}",
            f"`{dataset}`",
            *(f"{1000 * seconds / len(steps):.1f}" for seconds in (whole, wait)),
            f"{wait / whole:.2%}",
        )
