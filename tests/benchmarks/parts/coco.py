"""coco_bbox and coco_segm on 5,000 images of 100 detections, against two Python scorers"""

import json
import statistics

import numpy as np
from contest import in_turn, peer, require_close, run
from pycocotools import mask
from report import print_head, print_row

IMAGES, DETECTIONS, CLASSES = 5000, 100, 80
FIGURES = "AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl"
SIZE = np.array([640, 480])


def random_boxes(random, count):
    sides = np.exp(random.uniform(np.log(8), np.log(400), (count, 1)))
    sides = np.minimum(sides * random.uniform(0.6, 1.4, (count, 2)), SIZE)
    return np.hstack([random.random((count, 2)) * (SIZE - sides), sides])


def outline_in(box, random):
    """A rough ellipse of 24 corners."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    rays = np.stack([np.cos(angles), np.sin(angles)], 1) * random.uniform(0.85, 1, (24, 1))
    return (box[:2] + (1 + rays) / 2 * box[2:]).round(2).flatten().tolist()


def with_mask(result, random):
    encoded = mask.frPyObjects([outline_in(result["bbox"], random)], 480, 640)[0]
    return result | {"segmentation": encoded | {"counts": encoded["counts"].decode()}}


def write_files(folder, kind):
    """As in COCO's val2017: seven objects an image, of a few classes, with outlines and some
    crowds. Half of the detections lie near an object, and score higher the nearer they are."""
    random = np.random.default_rng(0)
    truths, results = [], []
    for image in range(1, IMAGES + 1):
        boxes = random_boxes(random, random.geometric(1 / 7.3))
        labels = random.choice(random.integers(1, CLASSES + 1, 4), len(boxes))
        for box, label in zip(boxes.round(2).tolist(), labels.tolist(), strict=True):
            truths.append(
                {"id": len(truths) + 1, "image_id": image, "category_id": label, "bbox": box}
                | {"area": 0.6 * box[2] * box[3], "iscrowd": int(random.random() < 0.012)}
                | {"segmentation": [outline_in(box, random)]}
            )
        half = DETECTIONS // 2
        near, error = random.integers(len(boxes), size=half), random.uniform(0.01, 0.4, (half, 1))
        moved = boxes[near] + random.normal(size=(half, 4)) * error * np.tile(boxes[near, 2:], 2)
        found = np.vstack([np.abs(moved), random_boxes(random, half)]).round(2)
        classes = np.hstack([labels[near], random.integers(1, CLASSES + 1, half)])
        scores = random.random(DETECTIONS) * np.hstack([(1 - error[:, 0]) ** 4, [0.3] * half])
        rows = zip(classes.tolist(), found.tolist(), scores.round(5).tolist(), strict=True)
        results += [
            {"image_id": image, "category_id": c, "bbox": b, "score": s} for c, b, s in rows
        ]
    if kind == "segm":
        results = [with_mask(result, random) for result in results]
    truth = {
        "images": [{"id": i, "width": 640, "height": 480} for i in range(1, IMAGES + 1)],
        "categories": [{"id": i, "name": f"class {i}"} for i in range(1, CLASSES + 1)],
        "annotations": truths,
    }
    paths = folder / "truth.json", folder / "results.json"
    for path, contents in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(contents))
    return paths


def measure(options):
    for kind, things in (("bbox", "boxes"), ("segm", "masks")):
        measure_kind(options, kind, things)


def measure_kind(options, kind, things):
    truth, results = write_files(options.scratch, kind)

    def score(name):
        if name != "ours":
            return json.loads(run(peer("coco_score", name, kind, truth, results))[1])
        flags = ["--metric", f"coco_{kind}", "--truth", truth, "--predictions", results, "--json"]
        seconds, output = run([options.build / "bin/toolkit-eval", *flags])
        return seconds, [json.loads(output)["metrics"][figure] for figure in FIGURES.split()]

    # pycocotools takes minutes, so it runs once.
    turns = [*in_turn(["ours", "faster-coco-eval"], min(options.rounds, 3)), "pycocotools"]
    times, figures = {}, {}
    for name in turns:
        seconds, figures[name] = score(name)
        times.setdefault(name, []).append(seconds)
        require_close(f"our and {name}'s figures", figures["ours"], figures[name], 1e-9)

    print_head(f"Scoring {things}, files read included", "Scorer", "Seconds", "Ratio to ours", "AP")
    for name, seconds in times.items():
        median = statistics.median(seconds)
        ratio = median / statistics.median(times["ours"])
        print_row(name, f"{median:.2f}", f"{ratio:.1f}x", f"{figures[name][0]:.6f}")
