"""Writes twin-int8.xml with NNCF, calibrated on the saved batch. Usage: FOLDER [transformer]"""

import sys
from pathlib import Path

import nncf
import openvino
from safetensors.numpy import load_file


def main(folder, model_type=None):
    quantized = nncf.quantize(
        openvino.Core().read_model(Path(folder, "twin.onnx")),
        nncf.Dataset([load_file(Path(folder, "batch.safetensors"))["image"]]),
        subset_size=1,
        model_type=model_type and nncf.ModelType(model_type),
        # SmoothQuant fails on RF-DETR's masks, and would only add work.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=-1)
        ),
    )
    openvino.save_model(quantized, Path(folder, "twin-int8.xml"), compress_to_fp16=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
