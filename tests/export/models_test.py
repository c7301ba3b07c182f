"""The bare graph of every bundled model gives what the toolkit gives."""

import json

import onnx
from harness import SOURCE, ExportTest, noise

SMALL = "--batch-size 2 --set dataset.train=4 --set dataset.val=1 --set dataset.test=1"


class Models(ExportTest):
    def test_every_model_of_a_fixed_size(self):
        plugins = sorted(path.name for path in (SOURCE / "plugins/models").iterdir())
        plugins.remove("nnunet")
        plugins.remove("unet_pipe")
        self.assertGreaterEqual(len(plugins), 6)
        for plugin in plugins:
            with self.subTest(plugin):
                self.setUp()
                self.check_fixed_size(f"--plugin {plugin}")

    def test_deformable_convolutions(self):
        self.check_fixed_size(
            "--plugin fastpose --set model.deformable_stages=2,3 --set model.modulated=true "
            "--set model.deformable_groups=2"
        )

    def test_a_vit_block_and_a_resnet_block_train_record_and_export(self):
        network = self.train("--plugin blocks --set input_size=32 --set log.every=1", steps=40)
        lines = (self.folder / "run/metrics.jsonl").read_text().splitlines()
        losses = [line["loss"] for line in map(json.loads, lines) if "loss" in line]
        self.assertLess(sum(losses[-5:]), 0.8 * sum(losses[:5]))
        self.assert_raw_matches(network, (1, 3, 32, 32), (3, 3, 32, 32))

    def check_fixed_size(self, flags):
        network = self.train(f"{flags} {SMALL} --set input_size=64,32 --lr 0.0001", steps=1)
        exported = self.assert_raw_matches(network, (1, 3, 64, 32), (6, 3, 64, 32))
        self.assertEqual(exported.input_shape, ["batch", 3, 64, 32])
        self.assertEqual({shape[0] for shape in exported.shapes.values()}, {"batch"})
        self.assert_same_in_each_runtime(exported, noise(2, 3, 64, 32))

    def test_the_unet_takes_any_multiple_with_each_norm(self):
        for norm in ("batch", "instance", "group"):
            flags = f"--plugin unet_pipe {SMALL} --n_feat 8 --set model.depth=1"
            flags += f" --set model.norm={norm} --set model.groups=2"
            with self.subTest(norm=norm, axes=3):
                self.setUp()
                network = self.train(f"{flags} --set dataset.size=16")
                exported = self.assert_raw_matches(network, (1, 1, 8, 12, 16), (2, 1, 20, 8, 8))
                self.assertEqual(
                    exported.shapes, {"logits": ["batch", 3, "depth", "height", "width"]}
                )
                self.assertEqual(exported.metadata["size_multiple"], 4)
                self.assert_same_in_each_runtime(exported, noise(2, 1, 8, 12, 16))
            with self.subTest(norm=norm, axes=2):
                self.setUp()
                network = self.train(f"{flags} --dataset synthetic_masks --set dataset.size=32")
                self.assert_raw_matches(network, (1, 3, 8, 12), (3, 3, 36, 16))

    def test_nnunet_takes_any_multiple_with_either_encoder(self):
        for encoder in ("plain", "residual"):
            with self.subTest(encoder):
                self.setUp()
                flags = f"--plugin nnunet {SMALL} --set dataset.size=16 --set model.features=4,8,8"
                network = self.train(f"{flags} --set model.encoder={encoder}")
                exported = self.assert_raw_matches(network, (1, 1, 8, 12, 16), (2, 1, 20, 8, 8))
                self.assert_same_in_each_runtime(exported, noise(2, 1, 8, 12, 16))

    def test_a_network_is_made_of_the_plain_nodes_that_runtimes_fuse(self):
        network = self.train(f"--plugin ssd_resnet34 {SMALL} --set input_size=32", steps=1)
        exported = self.export(f"{network} --raw")
        graph = onnx.load(self.folder / "model.onnx").graph
        plain = "Add BatchNormalization Clip Concat Conv Identity MaxPool Relu Reshape Transpose"
        self.assertLessEqual({node.op_type for node in graph.node}, {*plain.split(), "Pad"})

        checkpoint = (self.folder / "run/last.safetensors").read_bytes()
        header = json.loads(checkpoint[8 : 8 + int.from_bytes(checkpoint[:8], "little")])
        weights = {node.input[1] for node in graph.node if node.op_type == "Conv"}
        self.assertLessEqual(weights, set(header))
        self.assertEqual(
            [it["use"] for it in exported.metadata["preprocessing"]], ["resize", "normalize"]
        )
        self.assertFalse(exported.metadata["decoded"])
