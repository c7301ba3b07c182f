"""Writes four COCO datasets for measuring tiles. OUT/photos has the first 64 photos of val2017 that
are 640 pixels wide and at most 480 high, and OUT/sheets has the same ones in sheets of 4 x 4, with
grey below those that are lower. In OUT/full_photos and OUT/full_sheets they are stretched to
640 x 480, so that no grey is left.

Usage: python sheets.py COCO_FOLDER OUT
"""

import json
import sys
from operator import mul
from pathlib import Path

from PIL import Image

WIDTH, HEIGHT, ACROSS, PHOTOS = 640, 480, 4, 64


def write(folder, source, truth, photos, across, stretches):
    (folder / "val").mkdir(parents=True)
    images, annotations = [], []
    for number, first in enumerate(range(0, len(photos), across**2), 1):
        sheet = Image.new("RGB", (across * WIDTH, across * HEIGHT), (114, 114, 114))
        for place, photo in enumerate(photos[first : first + across**2]):
            left, top = place % across * WIDTH, place // across * HEIGHT
            picture = Image.open(source / photo["file_name"]).convert("RGB")
            if stretches:
                picture = picture.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
            zoom = [picture.width / photo["width"], picture.height / photo["height"]]
            sheet.paste(picture, (left, top))
            for item in truth["annotations"]:
                if item["image_id"] == photo["id"]:
                    x, y, width, height = map(mul, item["bbox"], zoom * 2)
                    moved = {"image_id": number, "bbox": [x + left, y + top, width, height]}
                    area = item["area"] * zoom[0] * zoom[1]
                    annotations.append(item | moved | {"area": area, "segmentation": []})
        sheet = picture if across == 1 else sheet
        sheet.save(folder / f"val/{number}.png")
        size = {"width": sheet.width, "height": sheet.height}
        images.append({"id": number, "file_name": f"{number}.png"} | size)
    labels = truth | {"images": images, "annotations": annotations}
    (folder / "val/_annotations.coco.json").write_text(json.dumps(labels))


def main(coco, out):
    truth = json.loads((coco / "annotations/instances_val2017.json").read_text())
    photos = sorted(truth["images"], key=lambda photo: photo["id"])
    photos = [p for p in photos if p["width"] == WIDTH and p["height"] <= HEIGHT][:PHOTOS]
    for name, across in (("photos", 1), ("sheets", ACROSS)):
        for prefix in ("", "full_"):
            write(out / (prefix + name), coco / "val2017", truth, photos, across, bool(prefix))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
