"""Tests each model family on a GPU, times it beside PyTorch, and prints one table.

docs/gpu.md explains the columns.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from contest import HERE, BenchError, Contestant, in_turn, peer, run
from device_checks import Checks
from report import print_head, print_machine, print_row
from works import WORKS

FAMILIES = {
    name: WORKS[name]
    for name in ("ssd_resnet34", "unet_pipe", "pranet", "fastpose", "dfine", "detr")
}
CHECKS = {
    "First loss, to the CPU's": Checks.first_loss,
    "Graphs, to eager steps": Checks.graphs,
    "Resumed, to unbroken": Checks.resume,
    "Prediction, to the CPU's": Checks.prediction,
}
TIMES = [
    *["Batch", "Step, ms", "Ratio to eager", "Ratio to compiled"],
    *["Prediction, ms", "Ratio to eager"],
]
# Leaves the timing its share of eight minutes.
SECONDS_TO_COMPILE = 270
# By then our graphs are captured, and cuDNN has chosen its kernels.
WARM_UP_STEPS = 3


def parse_options():
    parser = argparse.ArgumentParser(prog="./run gpu-check", description=__doc__)
    add = parser.add_argument
    add("--device", default="cuda", help="cuda (the default), cuda:N or cpu")
    add("--work", action="append", choices=FAMILIES, help="only this family; may be repeated")
    add("--compile", action=argparse.BooleanOptionalAction, help="time torch.compile (on a GPU)")
    add("--build", type=Path, default=HERE.parents[1] / "build", help="the build to check")
    options = parser.parse_args()
    on_gpu = options.device != "cpu"
    options.compile = on_gpu if options.compile is None else options.compile
    works = [FAMILIES[name] for name in options.work or FAMILIES]
    options.works = [replace(work, batch=2 * work.batch) if on_gpu else work for work in works]
    options.rounds, options.steps = (3, 10) if on_gpu else (2, 1)
    bfloat16 = ["--set", "precision.amp=true", "--set", "precision.type=bfloat16"]
    options.precision_flags = bfloat16 if on_gpu else []
    options.our_flags = []
    return options


class Table:
    def __init__(self, options):
        self.options, self.faults, self.notes = options, [], []
        # Throws, with the commands' own message, if there is no such device.
        ready = run([*self.ours(FAMILIES["unet_pipe"], 1), "--steps", 0])[1]
        self.threads = json.loads(ready)["threads"]

    def ours(self, work, batch):
        device = ["--device", self.options.device, *self.options.precision_flags]
        return [*work.command(self.options, batch), *device]

    def theirs(self, work, program, *mode):
        folder = work.save(self.options, work.batch)
        return peer(program, folder, self.threads, *mode, self.options.device)

    def check(self, work):
        checks, cells = Checks(self.options, work.plugin), []
        for title, check in CHECKS.items():
            try:
                cells.append(check(checks))
            except BenchError as error:
                self.faults.append(f"{work.plugin}, {title}: {error}")
                cells.append("FAILED")
        return cells

    def warmed_up(self, work, contestant):
        """A peer's failure is no fault of ours."""
        try:
            contestant.read()
            contestant.take(WARM_UP_STEPS)
        except BenchError as error:
            (self.faults if contestant.name == "ours" else self.notes).append(
                f"{work.plugin}: {error}"
            )
            return False
        return True

    def race(self, work, commands, compiled=None):
        """Our milliseconds, and how many times as fast we are as each of the others."""
        with ExitStack() as stack:
            entered = [Contestant(name, command, stack) for name, command in commands.items()]
            entered += [compiled] if compiled else []
            ready = [each for each in entered if self.warmed_up(work, each)]
            for each in in_turn(ready, self.options.rounds):
                each.seconds += [step["seconds"] for step in each.take(self.options.steps)]
        ours, *others = entered
        if not ours.seconds:
            return ["FAILED"] * len(entered)
        return [f"{1000 * ours.median():.1f}"] + [
            f"{each.median() / ours.median():.2f}x" if each.seconds else "failed" for each in others
        ]

    def time(self, work, compiled):
        training = {
            "ours": self.ours(work, work.batch),
            "eager": self.theirs(work, "torch_train", "eager"),
        }
        cells = self.race(work, training, compiled)
        if compiled:
            compiled.process.kill()
        else:
            cells.append("not ready" if self.options.compile else "not run")
        prediction = {
            "ours": [*self.ours(work, 1), "--time", "predict"],
            "eager": self.theirs(work, "torch_predict"),
        }
        return [work.batch, *cells, *self.race(work, prediction)]

    def print(self, stack):
        deadline = time.monotonic() + SECONDS_TO_COMPILE
        works, compiled = self.options.works, {}
        for work in works if self.options.compile else []:
            command = self.theirs(work, "torch_train", "reduce-overhead")
            compiled[work] = Contestant("compiled", command, stack)
            stack.callback(compiled[work].process.kill)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            checked = list(pool.map(self.check, works))
        # Nothing may still be compiling while another is timed.
        for work in [work for work, each in compiled.items() if not each.has_spoken_by(deadline)]:
            compiled.pop(work).process.kill()

        print_machine(self.threads)
        print_head(f"On {device_name(self.options.device)}", "Work", *CHECKS, *TIMES)
        for work, cells in zip(works, checked, strict=True):
            print_row(f"`{work.plugin}`, {work.size}", *cells, *self.time(work, compiled.get(work)))


def device_name(device):
    if device == "cpu":
        return "the CPU"
    program = f"import torch; print(torch.cuda.get_device_name({device!r}))"
    return run([sys.executable, "-c", program])[1].strip()


def main():
    options, start = parse_options(), time.monotonic()
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="toolkit-gpu-check-"))
        options.scratch = Path(scratch)
        table = Table(options)
        table.print(stack)
    print(f"\nThis took {time.monotonic() - start:.0f} s.")
    for message in table.notes + table.faults:
        print(f"\n{message}", file=sys.stderr)
    if table.faults:
        raise BenchError(f"{len(table.faults)} of the checks failed")


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"error: {error}")
