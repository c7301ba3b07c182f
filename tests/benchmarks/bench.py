"""Times the toolkit against its peers, and prints Markdown. docs/speed.md gives the method."""

import argparse
import json
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from contest import HERE, BenchError, run
from report import print_machine
from works import WORKS

NAMES = (
    "train predict precision scale cold loader wait coco index memory warp scan video long_video"
)
PARTS = {name: import_module(f"parts.{name}") for name in NAMES.split()}
NEED_DATA = {"loader", "wait"}
DATA_HELP = "a folder with bccd, coco, hippocampus and polyp"


def positive(text):
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def parse_options():
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:12}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="what to time (default: all)")
    add("--work", action="append", choices=WORKS, help="only this network; may be repeated")
    add("--no-compile", action="store_true", help="leave out torch.compile, which takes minutes")
    add("--rounds", type=positive, default=5, help="turns of each contestant (default: 5)")
    add("--threads", type=positive, help="of every contestant (default: one a core)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change our recipes")
    add("--data", type=Path, default=os.environ.get("TOOLKIT_TEST_DATA") or None, help=DATA_HELP)
    add("--build", type=Path, default=HERE.parents[1] / "build", help="the build to time")
    options = parser.parse_intermixed_args()
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"there is no part '{name}'; choose from {', '.join(PARTS)}")
        if name in NEED_DATA and not options.data:
            parser.error(f"the part '{name}' needs --data or TOOLKIT_TEST_DATA: {DATA_HELP}")
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data}: no such folder; --data takes {DATA_HELP}")
    if not (options.build / "tests/step_benchmark").exists():
        parser.error(f"{options.build} has no tests/step_benchmark; ./run bench builds it")
    options.works = [WORKS[name] for name in options.work or WORKS]
    options.our_flags = [word for setting in options.set for word in ("--set", setting)]
    return options


def default_threads(options):
    """The commands' own choice, which heeds affinity, sibling threads and a cgroup's quota."""
    _, output = run([*WORKS["unet_pipe"].command(options, 1), "--steps", 0])
    return json.loads(output)["threads"]


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="toolkit-bench-") as scratch:
        options.scratch = Path(scratch)
        options.threads = options.threads or default_threads(options)
        options.our_flags += ["--threads", options.threads]
        print_machine(options.threads)
        for name in options.parts or PARTS:
            if name in NEED_DATA and not options.data:
                print(f"\nThe part '{name}' is left out, since it needs --data.")
            else:
                PARTS[name].measure(options)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"error: {error}")
