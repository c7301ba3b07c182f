"""Reads shards with webdataset, and their index by the words of docs/shards.md."""

import json

import cv2
import numpy as np
import webdataset
import xxhash
from harness import ExportTest


class WebDataset(ExportTest):
    def read(self, split):
        shards = sorted(str(path) for path in self.folder.glob(f"packed/{split}-*.tar"))
        return shards, list(webdataset.WebDataset(shards, shardshuffle=False).decode())

    def write_picture(self, name, pixels):
        file = self.folder / "data" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(file), pixels)
        return file.read_bytes()

    def test_boxes_in_several_shards(self):
        noise = np.random.default_rng(0).integers(0, 256, (5, 300, 400, 3), np.uint8)
        files = [self.write_picture(f"{i}.png", pixels) for i, pixels in enumerate(noise)]
        lines = [f"{i}.png {i},2,30,40,1 5,6,70,80,2\n" for i in range(5)]
        (self.folder / "data/train.txt").write_text("".join(lines))
        self.command("data pack data --out packed --shard-size 1")

        shards, samples = self.read("train")
        self.assertEqual(len(shards), 3)
        self.assertEqual([sample["png"] for sample in samples], files)
        for i, sample in enumerate(samples):
            self.assertEqual(sample["boxes.npy"].tolist(), [[i, 2, 30, 40], [5, 6, 70, 80]])
            self.assertEqual(sample["labels.npy"].tolist(), [0, 1])
            self.assertEqual(sample["json"]["texts"]["name"], f"{i}.png")

        header, body = (self.folder / "packed/shards.jsonl").read_bytes().split(b"\n", 1)
        self.assertEqual(
            json.loads(header),
            {"format": "toolkit-shards", "version": 1, "checksum": xxhash.xxh3_64_hexdigest(body)},
        )
        summary, *entries = map(json.loads, body.splitlines())
        for file, (_, _, shard, offset, size, checksum, _) in zip(files, entries, strict=True):
            tar = (self.folder / "packed" / summary["shards"][shard]["file"]).read_bytes()
            self.assertEqual(summary["shards"][shard]["checksum"], xxhash.xxh3_64_hexdigest(tar))
            self.assertEqual(checksum, xxhash.xxh3_64_hexdigest(tar[offset : offset + size]))
            self.assertIn(file, tar[offset : offset + size])

    def test_masks(self):
        mask = np.tri(20, 30, dtype=np.uint8)
        photo = self.write_picture("images/a.jpg", np.dstack([mask * 200] * 3))
        self.write_picture("masks/a.png", mask * 255)
        self.command("data pack data --out packed")
        _, (sample,) = self.read("train")
        self.assertEqual(sample["jpg"], photo)
        np.testing.assert_array_equal(sample["mask.npy.gz"], mask[None])
