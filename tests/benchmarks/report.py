"""Prints the results as Markdown."""

import re
from importlib.metadata import version
from pathlib import Path


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|", flush=True)


def print_machine(threads):
    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", processor)
    vectors = [kind for kind in ("avx512f", "avx2", "asimd") if f" {kind}" in processor][:1]
    memory = int(re.search(r"MemTotal:\s*(\d+)", Path("/proc/meminfo").read_text())[1]) / 2**20
    facts = [name[1] if name else "Unknown processor", *vectors, f"{memory:.0f} GiB"]
    print(f"{', '.join(facts)}; {threads} threads. ", end="")
    peers = {"PyTorch": "torch", "ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}
    print(", ".join(f"{name} {version(peer)}" for name, peer in peers.items()) + ".", flush=True)
