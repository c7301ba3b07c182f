"""Runs twin.onnx in ONNX Runtime, in a process without PyTorch. Usage: FOLDER THREADS"""

import sys
from pathlib import Path

import onnxruntime
from peers.serve import deviations, serve
from safetensors.numpy import load_file


def main(folder, threads):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = int(threads)
    # Its threads spin within a run as usual, but not into the next contestant's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(
        Path(folder, "twin.onnx"), options, providers=["CPUExecutionProvider"]
    )
    inputs = {"image": load_file(Path(folder, "batch.safetensors"))["image"]}
    serve({}, lambda: session.run(None, inputs), deviations)


if __name__ == "__main__":
    main(*sys.argv[1:])
