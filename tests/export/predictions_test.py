"""A whole graph, from pixels, gives what toolkit-predict writes."""

import contextlib
import gzip
import io
import itertools
import json

import cv2
import numpy as np
from harness import DATA, SOURCE, ExportTest, needs_real_data, noise

SMALL = "--batch-size 2 --set dataset.train=4 --set dataset.val=1 --set dataset.test=1"
# At the usual rate, scores stay so close to the prior that rounding decides their order.
TINY_SSD = f"--plugin ssd_resnet34 {SMALL} --set input_size=32,48 --lr 0.15"


def pixels(*shape):
    return np.clip(128 + 60 * noise(*shape), 0, 255).astype(np.uint8)


class PredictionTest(ExportTest):
    def write_picture(self, name, planes):
        cv2.imwrite(str(self.folder / name), planes[::-1].transpose(1, 2, 0))

    def read_picture(self, name):
        return cv2.imread(str(self.folder / name), cv2.IMREAD_UNCHANGED)

    def results(self, flags, file="predictions.json"):
        self.command(f"predict {flags} --out found")
        return json.loads((self.folder / "found" / file).read_text())

    def assert_same_boxes(self, found, expected):
        """`found` has a (class name, score, corners) for each box. Close scores may swap places."""
        self.assertEqual(len(found), len(expected))
        left = list(found)
        for box in expected:
            x, y, width, height = box["bbox"]
            matches = [
                i
                for i, (name, score, corners) in enumerate(left)
                if name == box["category_name"]
                and abs(score - box["score"]) < 1e-4
                and np.allclose(corners, [x, y, x + width, y + height], rtol=0, atol=0.05)
            ]
            self.assertTrue(matches, f"{box} is not among {left}")
            del left[matches[0]]


class Predictions(PredictionTest):
    def test_a_graph_scales_deep_pixels_as_training_did(self):
        images = (2000 + 900 * noise(2, 3, 16, 16)).clip(0, 4095).astype(np.uint16)
        for folder in ("data/images", "data/masks"):
            (self.folder / folder).mkdir(parents=True)
        for i, image in enumerate(images):
            self.write_picture(f"data/images/{i}.png", image)
            self.write_picture(f"data/masks/{i}.png", (image[:1] > 2000).astype(np.uint8))
        training = "--plugin unet_pipe --n_feat 4 --set model.depth=1 --lr 0.01 --data data"
        network = self.train(f"{training} --set data.val_split=none", steps=30)
        self.command(f"predict {network} data/images/0.png --out found")
        expected = self.read_picture("found/0.png") > 0
        self.assertTrue(0.1 < expected.mean() < 0.9)
        np.testing.assert_array_equal(self.export(network)(images)["mask"][0, 0] > 0, expected)

    def test_a_detector_gives_each_image_its_boxes_and_pads_the_rest(self):
        network = self.train(TINY_SSD, steps=6)
        images = pixels(3, 3, 32, 48)
        for i, image in enumerate(images):
            self.write_picture(f"{i}.png", image)
        every = self.results(
            f"{network} 0.png 1.png 2.png --score-threshold 0 --set codec.max_detections=100"
        )
        scores = sorted({box["score"] for box in every})
        self.assertGreater(np.ptp(scores), 1e-3)
        low, high = max(zip(scores[-60:-20], scores[-59:], strict=False), key=np.ptp)
        for flags, total in (
            ("--score-threshold 0 --set codec.max_detections=100", range(300, 301)),
            (
                f"--score-threshold {(low + high) / 2} --set codec.max_detections=100",
                range(19, 300),
            ),
            (
                f"--score-threshold 0 --classes {every[0]['category_name']} "
                "--set codec.nms_iou=0.2 --set codec.max_detections=5",
                range(3, 16),
            ),
        ):
            exported = self.export(f"{network} {flags}")
            every_runtimes = [run(images) for run in exported.runtimes().values()]
            expected = self.results(f"{network} 0.png 1.png 2.png {flags}")
            self.assertIn(len(expected), total)
            for outputs, i in itertools.product(every_runtimes, range(3)):
                count = outputs["count"][i]
                names = [exported.metadata["classes"][k] for k in outputs["labels"][i, :count]]
                self.assert_same_boxes(
                    list(zip(names, outputs["scores"][i], outputs["boxes"][i], strict=False)),
                    [box for box in expected if box["image_id"] == i],
                )
                self.assertTrue((np.diff(outputs["scores"][i]) <= 0).all())
                self.assertTrue((outputs["labels"][i, count:] == -1).all())
                self.assertFalse(outputs["boxes"][i, count:].any())
                self.assertFalse(outputs["scores"][i, count:].any())

        exported = self.export(f"{network} --score-threshold 1")
        for run in exported.runtimes().values():
            self.assertEqual(run(images)["count"].tolist(), [0, 0, 0])
        self.assertEqual(exported.shapes["boxes"], ["batch", 100, 4])
        self.assertEqual(exported.metadata["input_size"], [32, 48])
        self.assertEqual([it["use"] for it in exported.metadata["preprocessing"]], ["resize"])
        error = self.error_of(f"export {network} --set codec.compat_nms=true --out m.onnx")
        self.assertIn("codec.compat_nms=false", error)

    def test_without_nms_a_caller_that_suppresses_gets_the_same_boxes(self):
        network = self.train(TINY_SSD, steps=6)
        image = pixels(3, 32, 48)
        self.write_picture("x.png", image)
        flags = "--score-threshold 0 --set codec.max_detections=20"
        expected = self.results(f"{network} x.png {flags}")
        exported = self.export(f"{network} --no-nms")
        self.assertEqual(list(exported.shapes), ["boxes", "scores"])
        for run in exported.runtimes().values():
            (boxes,), (scores,) = run(image[None]).values()
            rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
            found = [
                (name, own[i], boxes[i])
                for name, own in zip(exported.metadata["classes"], scores.T, strict=True)
                for i in cv2.dnn.NMSBoxes(rectangles.tolist(), own.tolist(), 0, 0.6)
            ]
            self.assert_same_boxes(sorted(found, key=lambda box: -box[1])[:20], expected)

        first = exported.metadata["classes"][0]
        scores = self.export(f"{network} --no-nms --classes {first}")(image[None])["scores"]
        self.assertEqual(scores.any(axis=(0, 1)).tolist(), [True, False, False])

    def test_a_binary_mask(self):
        network = self.train(f"--plugin pranet {SMALL} --set input_size=32")
        image = pixels(3, 32, 32)
        self.write_picture("x.png", image)
        self.command(f"predict {network} x.png --out found --set writer.probabilities=stretched")
        outputs = self.export(network)(image[None])
        theirs = outputs["probabilities"][0, 0]
        self.assertGreater(np.ptp(theirs), 0.001)
        stretched = 255 * (theirs - theirs.min()) / np.ptp(theirs)
        self.assertLess(np.abs(stretched - self.read_picture("found/probabilities/x.png")).max(), 1)
        self.assert_close(1 / (1 + np.exp(-outputs["mask_logits"])), outputs["probabilities"])

    def test_a_volume_of_any_size_is_normalised_padded_and_cropped(self):
        network = self.train(
            f"--plugin unet_pipe {SMALL} --n_feat 8 --set model.depth=2 --set dataset.size=16"
        )
        for rule in ("method=zscore", "window=950,1080"):
            flags = f"{network} --set transforms.intensity.{rule} --set transforms.resample=off"
            flags += " --set transforms.reorient=off"
            exported = self.export(flags)
            self.assertEqual(exported.shapes, {"mask": ["batch", 1, "depth", "height", "width"]})
            self.assertEqual(exported.metadata["size_multiple"], 1)
            for shape in ((9, 16, 21), (14, 7, 26)):
                volume = 1000 + 70 * noise(*shape)
                np.save(self.folder / "v.npy", volume)
                self.command(f"predict {flags} v.npy --out found")
                ours = np.load(self.folder / "found/v.npy")
                self.assertGreater(len(np.unique(ours)), 1)
                # The second sample must not change the first one's statistics.
                for run in exported.runtimes().values():
                    theirs = run(np.stack([volume, 0 * volume])[:, None])["mask"][0, 0]
                    self.assertEqual(theirs.shape, ours.shape)
                    self.assertLess(np.mean(theirs != ours), 1e-3)

    def test_a_shallow_network_takes_every_size(self):
        network = self.train(
            f"--plugin unet_pipe {SMALL} --n_feat 4 --set model.depth=1 --set dataset.size=16"
        )
        exported = self.export(network)
        for side in range(29, 45):
            for shape in ((side, 8, 9), (7, side, 10), (6, 11, side)):
                self.assertEqual(exported(noise(1, 1, *shape))["mask"].shape[2:], shape)

    def test_a_caller_that_resamples_gets_the_labels_of_toolkit_predict(self):
        network = self.train(
            f"--plugin unet_pipe {SMALL} --n_feat 8 --set model.depth=2 --set dataset.size=16 "
            "--set transforms.resample.spacing=3,1,1 --set transforms.intensity.window=950,1080"
        )
        volume = 1000 + 200 * noise(8, 16, 16)
        header = (
            "NRRD0004\ntype: float\ndimension: 3\nspace: LPS\nsizes: 16 16 8\nencoding: raw\n"
            "space directions: (1,0,0) (0,1,0) (0,0,1.5)\nendian: little\n\n"
        )
        (self.folder / "v.nrrd").write_bytes(header.encode() + volume.tobytes())
        halved = volume.reshape(4, 2, 16, 16).mean(axis=1)
        windowed = np.clip((volume - 1015) / 65, -1, 1).reshape(4, 2, 16, 16).mean(axis=1)
        for order, left, prepared in (
            ("", "reorient, resample", halved),
            (
                "--set transforms.intensity.before=resample",
                "reorient, intensity, resample",
                windowed,
            ),
        ):
            self.command(f"predict {network} {order} v.nrrd --out found")
            packed = (self.folder / "found/v.nrrd").read_bytes().split(b"\n\n", 1)[1]
            ours = np.frombuffer(gzip.decompress(packed), np.uint8).reshape(volume.shape)
            self.assertGreater(len(np.unique(ours)), 1)
            theirs = self.export(f"{network} {order}")(prepared[None, None])["mask"][0, 0]
            self.assertIn(f"The caller applies first: {left}\n", self.said.stdout)
            self.assertLess(np.mean(theirs.repeat(2, axis=0) != ours), 1e-3)

    def test_joints_by_peaks_and_by_integrals_with_and_without_the_flip_test(self):
        network = self.train(
            f"--plugin hrnet {SMALL} --set input_size=160,160 --set model.modules=1,1,1 "
            "--set model.blocks2=1,1 --set model.blocks3=1,1,1 --set model.blocks4=1,1,1,1"
        )
        # Grown by a quarter, this box is the pixels from 20 to 180.
        box = {"image_id": "x", "bbox": [36, 36, 128, 128], "score": 1}
        (self.folder / "boxes.json").write_text(json.dumps([box]))
        image = pixels(3, 200, 200)
        self.write_picture("x.png", image)
        for integral, flip in (
            ("none", False),
            ("none", True),
            ("sigmoid", True),
            ("softmax", False),
        ):
            flags = f"{network} --set codec.integral={integral} --set codec.flip_test={flip}"
            (pose,) = self.results(f"{flags} x.png --detector boxes.json", "alphapose-results.json")
            crops = np.stack([image[:, :160, :160], image[:, 20:180, 20:180]])
            exported = self.export(flags)
            if integral != "none":  # This network's peaks are ties, which rounding decides.
                self.assert_same_in_each_runtime(exported, crops)
            joints = exported(crops)["keypoints"][1]
            ours = np.float32(pose["keypoints"]).reshape(-1, 3)
            # The file counts from pixel centres.
            np.testing.assert_allclose(joints[:, :2] + 19.5, ours[:, :2], rtol=0, atol=1e-3)
            self.assert_close(joints[:, 2], ours[:, 2])

    def test_joints_by_dark_on_unbiased_crops(self):
        network = self.train("--plugin vitpose --set input_size=64,64 --no-eval", steps=40)
        # Grown by a quarter, this box runs from the centre of pixel 20 to that of pixel 83.
        box = {"image_id": "x", "bbox": [26.3, 26.3, 50.4, 50.4], "score": 1}
        (self.folder / "boxes.json").write_text(json.dumps([box]))
        image = pixels(3, 100, 100)
        self.write_picture("x.png", image)
        for flip in (False, True):
            flags = f"{network} --set codec.flip_test={flip}"
            (pose,) = self.results(f"{flags} x.png --detector boxes.json", "alphapose-results.json")
            crops = np.stack([image[:, :64, :64], image[:, 20:84, 20:84]])
            exported = self.export(flags)
            self.assert_same_in_each_runtime(exported, crops)
            joints = exported(crops)["keypoints"][1]
            ours = np.float32(pose["keypoints"]).reshape(-1, 3)
            np.testing.assert_allclose(joints[:, :2] + 19.5, ours[:, :2], rtol=0, atol=1e-2)
            self.assert_close(joints[:, 2], ours[:, 2])


class RealPhotos(PredictionTest):
    @needs_real_data
    def test_the_manuals_example_finds_the_boxes_of_toolkit_predict(self):
        network = self.train(
            f"--plugin ssd_resnet34 --data {DATA / 'bccd'} --set input_size=64 --batch-size 4 "
            "--no-plan --lr 0.01 --set schedule.warmup_epochs=0.2 --set train.clip_norm=10",
            steps=60,
        )
        # So short a run leaves it to rounding how high the scores get, but not that there are some.
        best = "--score-threshold 0.02 --set codec.max_detections=10"
        self.command(f"export {network} {best} --out detector.onnx")
        example = (SOURCE / "docs/export.md").read_text().split("```python\n")[1].split("```")[0]
        for name in (DATA / "bccd/ImageSets/Main/test.txt").read_text().split()[:3]:
            photo = DATA / f"bccd/JPEGImages/{name}.jpg"
            (self.folder / "photo.jpg").write_bytes(photo.read_bytes())
            expected = self.results(f"{network} photo.jpg {best}")
            self.assertGreater(len(expected), 0)
            with (
                contextlib.chdir(self.folder),
                contextlib.redirect_stdout(io.StringIO()) as printed,
            ):
                exec(example, {})
            rows = [line.split() for line in printed.getvalue().splitlines()]
            found = [(row[0], float(row[1]), np.float64(row[2:])) for row in rows]
            self.assert_same_boxes(found, expected)
