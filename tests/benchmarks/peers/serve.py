"""A peer's side of the exchange that contest.py describes."""

import json
import sys
import time


def deviations(outputs):
    """The check of a prediction, from NumPy's arrays."""
    return [output.std(dtype=float, ddof=1) for output in outputs]


def serve(summary, step, check=lambda result: None, counts=sys.stdin):
    """Times `step()` whenever asked to. `check(its result)` is not timed."""
    print(json.dumps(summary), flush=True)
    for count in counts:
        for _ in range(int(count)):
            start = time.perf_counter()
            result = step()
            seconds = time.perf_counter() - start
            print(json.dumps({"seconds": seconds, "check": check(result)}), flush=True)
