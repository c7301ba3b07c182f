"""a training step, against PyTorch"""

import math

from contest import BenchError, Contestant, peer, race, started
from report import print_head, print_row

# The first loss shows that network and loss are the same, and the second that the update is. Adam
# and RMSprop move a weight by the sign of its first gradient, which magnifies rounding.
TOLERANCES = [1e-3, 2e-2]


def measure(options):
    modes = ["eager", "channels-last"] + ([] if options.no_compile else ["compile"])
    print_head(
        "Training, in samples/s",
        *["Work", "Ours", *(f"PyTorch, {mode}" for mode in modes)],
        *["Ratio to the fastest", "Peak MiB, ours", "Peak MiB, the fastest"],
    )
    for work in options.works:
        if work.only_predicts:
            continue
        folder = work.save(options, work.batch)
        commands = {"ours": work.command(options, work.batch)}
        commands |= {mode: peer("torch_train", folder, options.threads, mode) for mode in modes}
        with started(commands) as contestants:
            counts = {each.name: each.summary["parameters"] for each in contestants}
            if len(set(counts.values())) > 1:
                raise BenchError(f"{work.plugin}: the numbers of parameters differ: {counts}")
            tolerances = TOLERANCES if work.same_loss else [math.inf] * len(TOLERANCES)
            race(contestants, options.rounds, 1, tolerances)
            ours, best = contestants[0], min(contestants[1:], key=Contestant.median)
            print_row(
                f"`{work.plugin}`, {work.size}, batch {work.batch}",
                *(f"{work.batch / each.median():.2f}" for each in contestants),
                f"{best.median() / ours.median():.2f}x",
                ours.peak_mib(),
                best.peak_mib(),
            )
