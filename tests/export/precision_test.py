"""Files in fp16 and int8 are smaller, compute in those types, and stay close to float32."""

import collections

import numpy as np
import onnx
import onnxruntime
from hub_test import HubTest
from predictions_test import SMALL, TINY_SSD, pixels


def relative_error(theirs, ours):
    if ours.ndim == 3:  # Queries of close scores may swap places.
        theirs, ours = np.sort(theirs, axis=1), np.sort(ours, axis=1)
    return np.linalg.norm(theirs - ours) / np.linalg.norm(ours - ours.mean())


def input_types(path):
    """For each kind of node, the types of its first inputs."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    found = collections.defaultdict(set)
    for node in graph.node:
        if node.input[0] in types:
            found[node.op_type].add(onnx.helper.tensor_dtype_to_np_dtype(types[node.input[0]]).name)
    return found


class Precisions(HubTest):
    def check(self, network, precision, images, share, error):
        """The file has at most that share of float32's size, and that error in each runtime."""
        expected = self.export(network)(images)
        size = (self.folder / "model.onnx").stat().st_size
        exported = self.export(f"{network} --precision {precision}")
        self.assertLess((self.folder / "model.onnx").stat().st_size, share * size)
        self.assertEqual(exported.session.get_inputs()[0].type, "tensor(float)")
        for runtime, run in exported.runtimes().items():
            for name, output in run(images).items():
                self.assertEqual(output.dtype, np.float32)
                self.assertLess(relative_error(output, expected[name]), error, (runtime, name))
        return exported

    def test_an_ssd_in_half_precision_decodes_and_suppresses_in_float32(self):
        network = self.train(TINY_SSD, steps=6)
        self.check(f"{network} --no-nms", "fp16", pixels(2, 3, 32, 48), share=0.51, error=0.02)
        types = input_types(self.export(f"{network} --precision fp16").path)
        self.assertEqual(types["Conv"], {"float16"})
        self.assertNotIn("BatchNormalization", types)
        for node in ("Exp", "Sigmoid", "Sub", "NonMaxSuppression", "TopK"):
            self.assertIn("float32", types[node], node)
            self.assertNotIn("float16", types[node], node)

    def test_dfine_in_half_precision_normalises_and_samples_in_float32(self):
        self.write_folder("dfine")
        exported = self.check("--checkpoint hub --no-nms", "fp16", pixels(1, 3, 64, 96), 0.55, 0.02)
        types = input_types(exported.path)
        self.assertEqual(types["Conv"], {"float16"})
        self.assertEqual(types["LayerNormalization"] | types["GridSample"], {"float32"})

    def test_a_layer_whose_weights_overflow_half_precision_stays_in_float32(self):
        weights = self.write_weights({"conv.weight": np.float32([[[[1e5]], [[1]]]] * 2)})
        self.check(f"--plugin quirks {weights}", "fp16", pixels(1, 2, 4, 4), 1.01, 1e-6)

    def calibrated(self, training):
        network = self.train(training, steps=6)
        error = self.error_of(f"export {network} --precision int8 --out m.onnx")
        self.assertIn("make one with toolkit-eval --precision int8", error)
        self.command(f"eval {network} --precision int8")
        return network

    def fused_by_onnx_runtime(self, exported):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(self.folder / "fused.onnx")
        onnxruntime.InferenceSession(exported.path, options, ["CPUExecutionProvider"])
        nodes = onnx.load(options.optimized_model_filepath).graph.node
        return collections.Counter(node.op_type for node in nodes)

    def integer_layers_in_openvino(self, exported):
        compiled = exported.compiled_by_openvino()
        facts = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]
        return collections.Counter(
            each["layerType"].astype(str)
            for each in facts
            if each["runtimePrecision"].astype(str) in ("u8", "i8")
        )

    def test_residual_convolutions_run_in_integers(self):
        network = self.calibrated(TINY_SSD)
        exported = self.check(f"{network} --no-nms", "int8", pixels(1, 3, 32, 48), 0.27, 0.1)
        # There are 29 in the backbone, 10 after it, and 24 in the heads. The last map's range is
        # unknown, so the 2 depthwise layers that read it stay in float32. In ONNX Runtime, so do
        # the layer that makes it and the 12 that end the heads.
        self.assertEqual(self.fused_by_onnx_runtime(exported)["QLinearConv"], 48)
        self.assertEqual(self.integer_layers_in_openvino(exported)["Convolution"], 61)

    def test_linear_layers_run_in_integers(self):
        network = self.calibrated(f"--plugin vitpose {SMALL} --set input_size=32,32")
        exported = self.check(f"{network} --raw", "int8", pixels(1, 3, 32, 32) / 128 - 1, 0.3, 0.1)
        self.assertEqual(exported.input_shape[0], 1)
        nodes = onnx.load(exported.path).graph.node
        weights = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
        layers = sum(node.op_type == "MatMul" and node.input[1] in weights for node in nodes)
        self.assertGreaterEqual(layers, 8)
        self.assertEqual(self.fused_by_onnx_runtime(exported)["MatMulIntegerToFloat"], layers)
        self.assertEqual(self.integer_layers_in_openvino(exported)["FullyConnected"], layers)
