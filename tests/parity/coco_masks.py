"""Writes coco_masks.json: random polygons with pycocotools' masks of them, and its scores of some
results. Usage: python coco_masks.py"""

import copy
import json
from pathlib import Path

import numpy as np
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

WIDTH, HEIGHT, IMAGES = 200, 160, 4


def random_polygon(random):
    """Some cross themselves, and some pass the image's edge."""
    centre = random.random(2) * [WIDTH, HEIGHT]
    radii = np.exp(random.uniform(np.log(5), np.log(110))) * random.uniform(0.6, 1, (7, 1))
    angles = np.linspace(0, 2 * np.pi, 7, endpoint=False) + random.normal(0, 0.4, 7)
    points = centre + radii * np.stack([np.cos(angles), np.sin(angles)], 1)
    return points.round(random.integers(3))


def indexed(annotations):
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [
            {"id": i, "file_name": f"{i}.ppm", "width": WIDTH, "height": HEIGHT}
            for i in range(IMAGES)
        ],
        "categories": [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def figures(truth, results):
    coco = indexed(copy.deepcopy(truth))
    evaluation = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats.tolist()


def main():
    random = np.random.default_rng(0)

    def encoded(polygons):
        rle = mask.merge(mask.frPyObjects([p.flatten().tolist() for p in polygons], HEIGHT, WIDTH))
        return {"size": rle["size"], "counts": rle["counts"].decode()}

    truth, masks, results = [], [], []
    for index in range(7 * IMAGES):
        polygons = [random_polygon(random) for _ in range(1 + (index % 5 == 0))]
        masks.append(encoded(polygons))
        place = {"image_id": index // 7, "category_id": 1 + index % 2}
        crowd = index % 9 == 8
        truth.append(
            place
            | {"id": index + 1, "iscrowd": int(crowd), "area": int(mask.area(masks[-1]))}
            | {"bbox": mask.toBbox(masks[-1]).tolist()}
            | {"segmentation": masks[-1] if crowd else [p.flatten().tolist() for p in polygons]}
        )
        for _ in range(random.integers(3)):
            moved = encoded([p + random.normal(0, 0.06 * np.ptp(p, 0), p.shape) for p in polygons])
            results.append(place | {"segmentation": moved, "score": round(random.random(), 3)})
    boxed = [r | {"bbox": mask.toBbox(r["segmentation"]).tolist()} for r in results]
    golden = {
        "truth": indexed(truth).dataset,
        "counts": [own["counts"] for own in masks],
        "results": boxed,
        "figures": figures(truth, boxed),
        "figures_without_boxes": figures(truth, results),
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
