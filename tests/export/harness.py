"""Runs the commands as a user would, and exported files in ONNX Runtime, OpenVINO and OpenCV."""

import json
import os
import shlex
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOOLKIT_BUILD", SOURCE / "build"))
DATA = Path(os.environ.get("TOOLKIT_TEST_DATA", ""))
needs_real_data = unittest.skipIf(Path() == DATA, "TOOLKIT_TEST_DATA is not set")

onnxruntime.disable_telemetry_events()
cv2.setNumThreads(1)
sys.modules["openvino_telemetry"] = None  # OpenVINO then takes a stub, which sends nothing.


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


class Exported:
    """A file that has passed onnx.checker, shape inference included."""

    def __init__(self, path):
        self.path = str(path)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        entries = self.session.get_modelmeta().custom_metadata_map
        self.metadata = {key: json.loads(text) for key, text in entries.items()}
        self.input_shape = self.session.get_inputs()[0].shape
        self.shapes = {output.name: output.shape for output in self.session.get_outputs()}

    def __call__(self, images):
        results = self.session.run(None, {"image": images.astype(np.float32)})
        return dict(zip(self.shapes, results, strict=True))

    def compiled_by_openvino(self):
        import openvino

        # Its default is bfloat16 where the processor has it.
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        return openvino.Core().compile_model(self.path, "CPU", options)

    def runtimes(self):
        """By its name, a function for each runtime that does what calling this does."""
        compiled = self.compiled_by_openvino()
        net = cv2.dnn.readNetFromONNX(self.path)

        def in_openvino(images):
            results = compiled(images.astype(np.float32))
            return {name: results[name] for name in self.shapes}

        def in_opencv(images):
            net.setInput(images.astype(np.float32))
            return dict(zip(self.shapes, net.forward(list(self.shapes)), strict=True))

        return {"ONNX Runtime": self, "OpenVINO": in_openvino, "OpenCV": in_opencv}


class ExportTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def command(self, line, status=0):
        """`line` starts with the part after "toolkit-"."""
        name, *arguments = shlex.split(line)
        outcome = subprocess.run(
            [BUILD / "bin" / f"toolkit-{name}", *arguments],
            cwd=self.folder,
            env={
                "HOME": str(self.folder),
                "HF_HUB_OFFLINE": "1",
                "KMP_BLOCKTIME": "0",
                "TOOLKIT_PLUGIN_PATH": str(BUILD / "tests" / "plugins"),
            },
            capture_output=True,
            text=True,
        )
        self.assertEqual(outcome.returncode, status, outcome.stderr)
        return outcome

    def error_of(self, line):
        lines = self.command(line, status=2).stderr.splitlines()
        (error,) = (line for line in lines if line.startswith("error: "))
        return error

    def train(self, flags, steps=2):
        """Returns the flags that name the result."""
        self.command(
            f"train {flags} --out run --backbone none --max-steps {steps} --no-eval --threads 2 "
            "--set checkpoint.every=0"
        )
        return "--checkpoint run/last.safetensors"

    def write_weights(self, tensors, file="w.safetensors"):
        header, data = {}, b""
        for name, tensor in tensors.items():
            offsets = [len(data), len(data) + tensor.nbytes]
            header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": offsets}
            data += tensor.tobytes()
        text = json.dumps(header).encode()
        (self.folder / file).write_bytes(struct.pack("<Q", len(text)) + text + data)
        return f"--weights {file}"

    def export(self, flags):
        self.said = self.command(f"export {flags} --out model.onnx")
        return Exported(self.folder / "model.onnx")

    def assert_close(self, theirs, ours, name=""):
        """Every element, to a thousandth of the whole's RMS."""
        self.assertEqual((theirs.shape, theirs.dtype), (ours.shape, ours.dtype), name)
        ours = ours.astype(np.float64)
        rms = np.sqrt(np.mean(ours**2))
        self.assertGreater(rms, 0, name)
        self.assertLessEqual(np.abs(theirs - ours).max(), 1e-3 * rms, name)

    def assert_same_in_each_runtime(self, exported, images):
        expected = exported(images)
        for runtime, run in exported.runtimes().items():
            for name, output in run(images).items():
                self.assert_close(output, expected[name], f"{name} in {runtime}")

    def assert_raw_matches(self, network, *shapes):
        """Holds the bare network's file against toolkit-predict --raw, at each shape."""
        exported = self.export(f"{network} --raw")
        for i, shape in enumerate(shapes):
            np.save(self.folder / f"x{i}.npy", noise(*shape))
        inputs = " ".join(f"x{i}.npy" for i in range(len(shapes)))
        self.command(f"predict {network} --raw {inputs} --out raw")
        for i, shape in enumerate(shapes):
            outputs = exported(noise(*shape))
            self.assertFalse((self.folder / f"raw/x{i}.{len(outputs)}.npy").exists())
            for k, (name, theirs) in enumerate(outputs.items()):
                with self.subTest(output=name, shape=shape):
                    self.assert_close(theirs, np.load(self.folder / f"raw/x{i}.{k}.npy"), name)
        return exported
