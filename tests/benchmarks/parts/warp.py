"""the elastic warp of a 128^3 crop, against MONAI"""

import statistics

from contest import peer, race, run, started
from report import print_head, print_row


def measure(options):
    _, output = run([options.build / "tests/warp_benchmark", options.rounds])
    ours = statistics.median(map(float, output.split()))
    with started({"MONAI": peer("monai_warp")}) as (monai,):
        race([monai], options.rounds, 1, [])
    peer_name = f"MONAI {monai.summary['version']}, two threads"
    print_head("Warp of 128^3, in seconds", "Ours, one thread", peer_name, "Ratio")
    print_row(f"{ours:.3f}", f"{monai.median():.3f}", f"{monai.median() / ours:.1f}x")
