"""Runs a twin in OpenVINO, in a process without PyTorch. Usage: FOLDER THREADS PRECISION"""

import sys
from pathlib import Path

import openvino
from peers.serve import deviations, serve
from safetensors.numpy import load_file


def main(folder, threads, precision):
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": int(threads)}
    # Otherwise it computes in bfloat16 wherever it can, as it may between int8 layers.
    if precision == "fp32":
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    elif precision == "bf16":
        settings["INFERENCE_PRECISION_HINT"] = "bf16"
    file = Path(folder, "twin-int8.xml" if precision == "int8" else "twin.onnx")
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    inputs = {"image": load_file(Path(folder, "batch.safetensors"))["image"]}
    serve({}, lambda: request.infer(inputs, share_outputs=True).to_tuple(), deviations)


if __name__ == "__main__":
    main(*sys.argv[1:])
