"""Writes a twin as twin.onnx, for the saved batch's shape. Usage: FOLDER"""

import sys
import warnings
from pathlib import Path

import torch
from safetensors.torch import load_file
from twins import Twin


def main(folder):
    network = Twin(Path(folder, "weights.safetensors")).network.eval()
    image = load_file(Path(folder, "batch.safetensors"))["image"]
    # The tracing exporter takes seconds, and folds batch norm as the newer one does.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network, (image,), Path(folder, "twin.onnx"), input_names=["image"], dynamo=False
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
