"""Runs contestants in processes of their own, in turn.

A contestant prints a line of JSON once it is ready. Then, for each number that it reads, it takes
that many steps and prints {"seconds", "check"} for each.
"""

import json
import math
import os
import re
import select
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
# With CI set, OpenVINO sends no telemetry.
ENVIRONMENT = os.environ | {"PYTHONPATH": f"{HERE}:{HERE.parent / 'parity'}", "CI": "true"}
# Long enough for the previous contestant's threads to stop spinning.
PAUSE = 0.05


class BenchError(Exception):
    pass


def peer(name, *arguments):
    """The command of a module under peers/."""
    return [sys.executable, "-m", f"peers.{name}", *arguments]


def run(command):
    """The wall-clock seconds and the output of a whole process."""
    words = list(map(str, command))
    start = time.perf_counter()
    result = subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise BenchError(f"{' '.join(words)} failed:\n{result.stderr.strip()}")
    return seconds, result.stdout


def watch_memory(command):
    """Runs a process, and yields its resident MiB five times a second."""
    words = list(map(str, command))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, **quiet) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if size := re.search(r"VmRSS:\s*(\d+)", status):
                yield int(size[1]) / 1024
            time.sleep(0.2)
    if process.returncode != 0:
        raise BenchError(f"{' '.join(words)} ended with status {process.returncode}")


class Contestant:
    def __init__(self, name, command, stack):
        """Closing `stack` closes the process's input, which ends it."""
        self.name, self.seconds, self.summary = name, [], None
        self.messages = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.messages}
        self.process = stack.enter_context(
            subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, text=True, **pipes)
        )

    def read(self):
        line = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            self.messages.seek(0)
            raise BenchError(f"{self.name} ended with status {status}:\n{self.messages.read()}")
        return json.loads(line)

    def has_spoken_by(self, deadline):
        """Whether `read` would return at once, by that time.monotonic()."""
        seconds = max(deadline - time.monotonic(), 0)
        return bool(select.select([self.process.stdout], [], [], seconds)[0])

    def take(self, count):
        time.sleep(PAUSE)
        print(count, file=self.process.stdin, flush=True)
        return [self.read() for _ in range(count)]

    def median(self):
        return statistics.median(self.seconds)

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


@contextmanager
def started(commands):
    """A Contestant for each name and command, once all are ready."""
    with ExitStack() as stack:
        contestants = [Contestant(name, command, stack) for name, command in commands.items()]
        for contestant in contestants:
            contestant.summary = contestant.read()
        yield contestants


def in_turn(items, rounds):
    """Each item once in every round, which starts one further on than the last."""
    items = list(items)
    for first in range(rounds):
        for i in range(len(items)):
            yield items[(first + i) % len(items)]


def require_close(what, ours, theirs, tolerance):
    if len(ours) != len(theirs) or not all(
        math.isclose(a, b, rel_tol=tolerance) for a, b in zip(ours, theirs, strict=True)
    ):
        raise BenchError(f"{what} differ, so the work is not the same: {ours} and {theirs}")


def race(contestants, rounds, steps, tolerances):
    """After a warm-up step for each tolerance, whose check must be that close to the first
    contestant's, times `steps` steps in each turn."""
    for number, tolerance in enumerate(tolerances, 1):
        ours, *others = [contestant.take(1)[0]["check"] for contestant in contestants]
        for other, check in zip(contestants[1:], others, strict=True):
            require_close(
                f"our and {other.name}'s results of step {number}", ours, check, tolerance
            )
    for contestant in in_turn(contestants, rounds):
        contestant.seconds += [step["seconds"] for step in contestant.take(steps)]
