"""a forward pass on one sample, against ONNX Runtime and OpenVINO"""

import statistics

from contest import peer, race, run, started
from report import print_head, print_row

PASSES_A_TURN = 4
TOLERANCES = [1e-3] * 3


def contestants_in_float32(work, options):
    folder = work.save(options, 1)
    if not (folder / "twin.onnx").exists():
        run(peer("torch_export", folder))
    return {
        "ours": [*work.command(options, 1), "--time", "predict"],
        "ONNX Runtime": peer("onnx_predict", folder, options.threads),
        "OpenVINO": peer("openvino_predict", folder, options.threads, "fp32"),
    }


def milliseconds(contestants):
    return [f"{1000 * each.median():.1f}" for each in contestants]


def measure(options):
    print_head(
        "Prediction at batch 1, in ms",
        *["Work", "Ours", "ONNX Runtime", "OpenVINO", "Ratio to the faster"],
        *["Peak MiB, ours", "ONNX Runtime", "OpenVINO"],
    )
    ratios = []
    for work in options.works:
        with started(contestants_in_float32(work, options)) as contestants:
            race(contestants, options.rounds, PASSES_A_TURN, TOLERANCES)
            ours, *peers = contestants
            ratios.append(min(each.median() for each in peers) / ours.median())
            print_row(
                f"`{work.plugin}`, {work.size}",
                *milliseconds(contestants),
                f"{ratios[-1]:.2f}x",
                *(each.peak_mib() for each in contestants),
            )
    print(f"\nThe ratios' geometric mean is {statistics.geometric_mean(ratios):.2f}x.")
