"""What must hold on any device, tried through the commands on a plugin's synthetic data."""

import json

import numpy as np
from contest import BenchError, run
from safetensors.numpy import load_file

STEPS = 6
LOSS_TOLERANCE = 0.01
# In float16, a detector may choose other queries.
PREDICTION_TOLERANCE = 0.05


class Checks:
    """Each check returns a cell of the table, or raises BenchError."""

    def __init__(self, options, plugin):
        self.options, self.plugin = options, plugin
        self.folder = options.scratch / f"check-{plugin}"

    def command(self, name, device, *flags):
        program = self.options.build / f"bin/toolkit-{name}"
        return run([program, "--device", device, "--threads", 1, *flags])[1]

    def train(self, name, *flags, device=None, steps=STEPS):
        """The folder of that run, which is made once."""
        out = self.folder / name
        if not out.exists():
            own = ["--plugin", self.plugin, "--out", out, "--max-steps", steps, "--no-eval"]
            small = ["--batch-size", 4, "--set", "dataset.val=8", "--log-every", 1]
            self.command("train", device or self.options.device, *own, *small, *flags)
        return out

    def as_planned(self, name, *flags, **keywords):
        return self.train(name, *self.options.precision_flags, *flags, **keywords)

    def first_loss(self):
        def loss(name, device):
            lines = (self.train(name, device=device, steps=1) / "metrics.jsonl").read_text()
            return next(line["loss"] for line in map(json.loads, lines.splitlines()))

        return close(loss("first", self.options.device), loss("first-cpu", "cpu"), LOSS_TOLERANCE)

    def graphs(self):
        if self.options.device == "cpu":
            return "none on a CPU"
        graphed = self.as_planned("unbroken")
        log = (graphed / "train.log").read_text()
        if "Steps are eager" in log or "replayed as graphs" not in log:
            raise BenchError("the steps were not replayed:\n" + log)
        return same(graphed, self.as_planned("eager", "--set", "kernels=reference"))

    def resume(self):
        broken = self.as_planned("broken", steps=STEPS // 2)
        self.command("train", self.options.device, "--resume", broken, "--max-steps", STEPS)
        return same(broken, self.as_planned("unbroken"))

    def prediction(self):
        weights = self.as_planned("unbroken") / "last.safetensors"

        def loss(device, *flags):
            flags = "--checkpoint", weights, "--batch-size", 2, "--json", *flags
            return json.loads(self.command("eval", device, *flags))["metrics"]["loss"]

        eager = loss("cpu", "--set", "kernels=reference")
        return close(loss(self.options.device), eager, PREDICTION_TOLERANCE)


def close(found, expected, tolerance):
    distance = abs(found / expected - 1)
    if not distance <= tolerance:
        raise BenchError(f"the loss is {found}, and on the CPU {expected}")
    return f"{distance:.0e} apart" if distance else "equal"


def same(first, second):
    ours, theirs = (load_file(run / "last.safetensors") for run in (first, second))
    for name, tensor in ours.items():
        if not np.array_equal(tensor, theirs[name]):
            raise BenchError(f"'{name}' differs between the runs {first.name} and {second.name}")
    return "equal"
