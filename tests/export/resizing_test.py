"""With --resize, a graph takes an image as it is, and answers as toolkit-predict does."""

import itertools

import cv2
import numpy as np
from hub_test import CLASSES, HubTest, decoded
from predictions_test import SMALL, TINY_SSD, pixels

# Smaller than the networks' inputs, and larger than any size that the exporter records.
SIZES = (21, 30), (150, 61), (97, 701)
LETTERBOX = "--set transforms.resize.letterbox=true"


def blotches(size):
    """An image that is still varied once it is shrunk, with detail that aliases."""
    coarse = cv2.resize(pixels(5, 5, 3), size[::-1]).transpose(2, 0, 1)
    return (0.7 * coarse + 0.3 * pixels(3, *size)).astype(np.uint8)


class Resizing(HubTest):
    def runs(self, network):
        """Yields the number of each image, with each runtime's outputs for it."""
        exported = self.export(f"{network} --resize")
        self.assertEqual(exported.input_shape, ["batch", 3, "height", "width"])
        self.assertNotIn("The caller applies", self.said.stdout)
        self.metadata = exported.metadata
        for run, (i, size) in itertools.product(exported.runtimes().values(), enumerate(SIZES)):
            outputs = run(np.stack([blotches(size) // 2, blotches(size)]))
            yield i, {name: rows[1] for name, rows in outputs.items()}

    def write_images(self):
        for i, size in enumerate(SIZES):
            self.write_picture(f"{i}.png", blotches(size))
        return " ".join(f"{i}.png" for i in range(len(SIZES)))

    def check_detector(self, network):
        every = self.results(f"{network} {self.write_images()}")
        for i, outputs in self.runs(network):
            expected = [box for box in every if box["image_id"] == i]
            self.assertGreater(len(expected), 2)
            count = outputs["count"]
            names = [self.metadata["classes"][label] for label in outputs["labels"][:count]]
            found = zip(names, outputs["scores"], outputs["boxes"], strict=False)
            self.assert_same_boxes(list(found), expected)
            if "masks" in outputs:
                masks = np.stack([decoded(box["segmentation"]) for box in expected])
                self.assertTrue(0.001 < masks.mean() < 0.999)
                self.assertLess(np.mean(masks != (outputs["masks"][:count] > 0)), 1e-4)

    def test_an_ssd_suppresses_after_cutting_boxes_to_the_letterbox(self):
        network = self.train(TINY_SSD, steps=6)
        flags = "--set transforms.resize.antialias=true --set codec.max_detections=8"
        flags += " --set transforms.resize.floats=true"  # A half may be rounded either way.
        self.check_detector(f"{network} {flags} {LETTERBOX} --score-threshold 0")
        self.assertEqual(self.metadata["resized_to"], [32, 48])
        self.assertNotIn("input_size", self.metadata)

    def test_dfine_antialiases_as_pillow_does(self):
        self.write_folder("dfine")
        self.check_detector("--checkpoint hub --score-threshold 0")
        self.assertEqual(self.metadata["classes"], CLASSES)

    def test_objects_masks_stretched_and_letterboxed(self):
        self.write_folder("rfdetr_seg")
        self.check_detector("--checkpoint hub --score-threshold 0")
        # A box in the padding is dropped, and in a graph the next best takes its row.
        self.check_detector(
            f"--checkpoint hub --score-threshold 0 {LETTERBOX} --set codec.clip=false"
        )

    def test_a_mask_of_classes(self):
        network = self.train(
            f"--plugin unet_pipe {SMALL} --n_feat 4 --set model.depth=1 --lr 0.01 "
            "--dataset synthetic_masks --set dataset.size=32"
        )
        # From this size, no pixel lies halfway between two, where classes would tie.
        network += " --set input_size=36 --set transforms.resize.use=resize"
        self.command(f"predict {network} {self.write_images()} --out found")
        for i, outputs in self.runs(network):
            expected = self.read_picture(f"found/{i}.png") > 0
            self.assertTrue(0.01 < expected.mean() < 0.99)
            self.assertLess(np.mean(expected != outputs["mask"][0]), 0.01)

    def test_what_a_graph_cannot_resize_is_refused(self):
        self.write_folder("detr")
        error = self.error_of("export --checkpoint hub --resize --out m.onnx")
        self.assertIn("choose one with --input-size", error)
        poses = self.train(f"--plugin vitpose {SMALL} --set input_size=32,32", steps=1)
        error = self.error_of(f"export {poses} --resize --out m.onnx")
        self.assertIn("the transform 'pose_crop' cannot be part of a graph", error)
        self.assertFalse((self.folder / "m.onnx").exists())
