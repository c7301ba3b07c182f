"""A Hugging Face folder gives the same boxes and masks in toolkit-predict and in each runtime."""

import json

import cv2
import numpy as np
import onnx
from harness import SOURCE
from predictions_test import PredictionTest, pixels

CLASSES = ["ant", "bee", "cow"]


def decoded(run_lengths):
    """A mask from COCO's compressed text."""
    counts, value, shift = [], 0, 0
    for byte in run_lengths["counts"].encode():
        value, shift = value | (byte - 48 & 31) << shift, shift + 5
        if not byte - 48 & 32:
            value -= (byte - 48 & 16) << shift - 4
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(run_lengths["size"][::-1]).T


class HubTest(PredictionTest):
    def write_folder(self, name):
        """One of the parity tests' small networks, with random weights."""
        golden = json.loads((SOURCE / f"tests/parity/{name}.json").read_text())
        (self.folder / "hub").mkdir()
        for file, document in golden["documents"].items():
            (self.folder / "hub" / file).write_text(json.dumps(document))
        random, tensors = np.random.default_rng(0), {}
        for key, shape in golden["state"].items():
            values = random.uniform(-1, 1, shape)
            if len(shape) > 1:
                values *= (3 / values[0].size) ** 0.5
            else:
                values = values / 10 + (0.8 if key.endswith(("weight", "running_var")) else 0)
            values += sum(add for end, add in golden["offsets"].items() if key.endswith(end))
            values += 2 * (key == "segmentation_head.bias")  # The masks would be all but empty.
            tensors[key] = values.astype(np.float32)
        self.write_weights(tensors, "hub/model.safetensors")


class HubFolders(HubTest):
    def assert_found(self, fields, expected):
        names = [CLASSES[label] for label in fields["labels"]]
        found = zip(names, fields["scores"], fields["boxes"], strict=True)
        self.assert_same_boxes(list(found), expected)
        if "segmentation" not in expected[0]:
            return
        masks = [decoded(each["segmentation"]) for each in expected]
        self.assertTrue(0.05 < np.mean(masks) < 0.95)
        for mask, logits in zip(masks, fields["masks"], strict=True):
            self.assertLessEqual((mask != (cv2.resize(logits, mask.shape[::-1]) > 0)).sum(), 1)

    def check(self, name, queries, *shapes):
        """The processor leaves images of those shapes at their size."""
        self.write_folder(name)
        network = "--checkpoint hub --score-threshold 0"
        exported = self.export(network)
        self.assertEqual(exported.metadata["classes"], CLASSES)
        graph = onnx.load(self.folder / "model.onnx").graph
        used = {name for node in graph.node for name in node.input}
        self.assertEqual({tensor.name for tensor in graph.initializer} - used, set())
        runtimes = exported.runtimes().values()
        for shape in shapes:
            images = pixels(*shape)
            images[0] //= 2
            for i, image in enumerate(images):
                self.write_picture(f"{i}.png", image)
            every = self.results(" ".join([network, *(f"{i}.png" for i in range(len(images)))]))
            for outputs in (run(images) for run in runtimes):
                self.assertEqual(outputs.pop("count").tolist(), [queries] * len(images))
                for i in range(len(images)):
                    expected = [box for box in every if box["image_id"] == i]
                    self.assert_found({key: rows[i] for key, rows in outputs.items()}, expected)

        # Without NMS, the caller ranks the queries.
        candidates = self.export("--checkpoint hub --no-nms")(images[:1])
        (scores,) = candidates.pop("scores")
        self.assertEqual(scores.shape, (queries, len(CLASSES)))
        self.assertTrue(scores.all())
        if exported.metadata["codec"]["scores"] == "softmax":
            scores *= scores == scores.max(axis=1, keepdims=True)
        rows, labels = np.divmod(np.argsort(-scores, axis=None)[:queries], len(CLASSES))
        best = {key: field[0, rows] for key, field in candidates.items()}
        self.assert_found(
            best | {"labels": labels, "scores": scores[rows, labels]},
            [box for box in every if box["image_id"] == 0],
        )

    def test_dfine(self):
        self.check("dfine", 12, (3, 3, 64, 96))

    def test_rfdetr_with_masks(self):
        self.check("rfdetr_seg", 9, (3, 3, 48, 48))

    def test_detr_at_any_size(self):
        self.check("detr", 9, (2, 3, 48, 70), (1, 3, 99, 48))
