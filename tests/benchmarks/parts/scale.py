"""two data-parallel ranks, and two partitions of a pipeline, against one process"""

import json
import re
import shutil
import statistics

from contest import in_turn, run
from report import print_head, print_row
from works import works_in

WARM_UP, STEPS = 2, 3
# What takes each plugin's small run on synthetic data to the size of its work.
FULL_SIZE = {
    "ssd_resnet34": ["input_size=300", "dataset.size=300"],
    "unet_pipe": ["dataset.size=64", "model.n_feat=32", "model.depth=4", "data.cache=0"],
    "pranet": ["input_size=352", "dataset.size=352"],
    "fastpose": ["input_size=256,192"],
    "dfine": ["input_size=640", "model.queries=300", "model.denoising=100", "model.points=6,6"],
}
PIPELINE = ["--batch-size", 4, "--micro-batches", 4, "--recompute", "never"]


def train(options, plugin, flags, steps=WARM_UP + STEPS):
    """The lines of its steps, and its log."""
    out = options.scratch / "scale"
    command = [options.build / "bin/toolkit-train", "--plugin", plugin, "--out", out, *flags]
    command += [word for setting in FULL_SIZE[plugin] + options.set for word in ("--set", setting)]
    run([*command, "--threads", 1, "--no-eval", "--log-every", 1, "--max-steps", steps])
    lines = list(map(json.loads, (out / "metrics.jsonl").read_text().splitlines()))
    log = (out / "train.log").read_text()
    shutil.rmtree(out)
    return lines, log


def compare(options, plugin, variants):
    """For each variant, its median samples a second and the peak MiB of its largest process."""
    rates, peaks = {name: [] for name in variants}, dict.fromkeys(variants, 0)
    for name in in_turn(variants, options.rounds):
        lines, log = train(options, plugin, variants[name])
        rates[name] += [line["samples"] / line["seconds"] for line in lines[WARM_UP:]]
        partitions = map(int, re.findall(r"peak memory was (\d+) MiB", log))
        peaks[name] = max(peaks[name], lines[-1]["peak_mib"], *partitions)
    return {name: (statistics.median(rates[name]), peaks[name]) for name in variants}


def idle_mib(options):
    """Of a process that has loaded all that training needs, for a network of next to no size."""
    small = ["model.n_feat=2", "model.depth=1", "dataset.size=16"]
    out = options.scratch / "idle"
    command = [options.build / "bin/toolkit-train", "--plugin", "unet_pipe", "--out", out]
    command += [word for setting in small for word in ("--set", setting)]
    run([*command, "--threads", 1, "--no-eval", "--max-steps", 1])
    return json.loads((out / "metrics.jsonl").read_text())["peak_mib"]


def measure_replicas(options):
    print_head("Two ranks, one thread each", "Work", "One, samples/s", "Two", "Ratio")
    for work in works_in(FULL_SIZE, options):
        variants = {count: ["--batch-size", work.batch, "--nproc", count] for count in (1, 2)}
        (one, _), (two, _) = compare(options, work.plugin, variants).values()
        name = f"`{work.plugin}`, batch {work.batch} a rank"
        print_row(name, f"{one:.2f}", f"{two:.2f}", f"{two / one:.2f}x")


def measure_pipeline(options):
    idle = idle_mib(options)
    title = f"The U-Net in a pipeline, one thread a process; an idle one has {idle} MiB"
    print_head(title, "Partitions", "Samples/s", "Ratio", "Peak above idle, MiB", "Share")
    two = [*PIPELINE, "--pipeline", 2]
    early = ["--set", "parallel.order=1f1b"]
    variants = {
        "1": PIPELINE,
        "2, by time": two,
        "2, by size": [*two, "--balance", "size"],
        "1, 1F1B": [*PIPELINE, *early],
        "2, 1F1B, by time": [*two, *early],
        "2, 1F1B, cut 24,6": [*two, *early, "--set", "parallel.partitions=24,6"],
    }
    results = compare(options, "unet_pipe", variants)
    whole_rate, whole_peak = results["1"]
    for name, (rate, peak) in results.items():
        share = f"{(peak - idle) / (whole_peak - idle):.0%}"
        print_row(name, f"{rate:.2f}", f"{rate / whole_rate:.2f}x", peak - idle, share)


def measure(options):
    measure_replicas(options)
    if any(work.plugin == "unet_pipe" for work in options.works):
        measure_pipeline(options)
