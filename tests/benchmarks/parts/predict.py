"""a forward pass on one sample, against ONNX Runtime"""

from contest import peer, race, run, started
from report import print_head, print_row

PASSES_A_TURN = 4
TOLERANCES = [1e-3] * 3


def measure(options):
    print_head(
        "Prediction at batch 1, in ms",
        *["Work", "Ours", "ONNX Runtime", "Ratio", "Peak MiB, ours", "Peak MiB, ONNX Runtime"],
    )
    for work in options.works:
        folder = work.save(options, 1)
        run(peer("torch_export", folder))
        commands = {
            "ours": [*work.command(options, 1), "--time", "predict"],
            "ONNX Runtime": peer("onnx_predict", folder, options.threads),
        }
        with started(commands) as contestants:
            race(contestants, options.rounds, PASSES_A_TURN, TOLERANCES)
            ours, theirs = contestants
            print_row(
                f"`{work.plugin}`, {work.size}",
                *(f"{1000 * each.median():.1f}" for each in contestants),
                f"{theirs.median() / ours.median():.2f}x",
                *(each.peak_mib() for each in contestants),
            )
