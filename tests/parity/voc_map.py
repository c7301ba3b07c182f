"""Writes voc_map.json: random boxes, with the scores that MMDetection's eval_map gives them.

Needs numpy and, installed without its dependencies, mmdet 3.3.
"""

import importlib
import json
import sys
import types
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

IMAGES, CLASSES = 12, 4


def load_eval_map():
    """Only its own folder, since the package as a whole needs compiled code."""
    folder = Path(find_spec("mmdet").origin).parent / "evaluation/functional"
    sys.modules["functional"] = package = types.ModuleType("functional")
    package.__path__ = [str(folder)]
    for name in ("mmengine", "mmengine.logging", "mmengine.utils", "terminaltables"):
        sys.modules[name] = MagicMock()
    return importlib.import_module("functional.mean_ap").eval_map


def make_image(random):
    """Small, crowded boxes, so that one pixel matters and detections have several rivals. Truths
    are rows of corners, label and difficult; detections of corners, label and score."""
    count = random.integers(0, 8)
    corners = random.integers(0, 14, (count, 2))
    boxes = np.hstack([corners, corners + random.integers(5, 12, (count, 2))])
    labels = random.integers(0, CLASSES - 1, count)
    truths = np.column_stack([boxes, labels, random.random(count) < 0.25])
    near = random.integers(0, max(count, 1), 2 * count)
    moved = boxes[near] + random.integers(-2, 3, (len(near), 4))
    strays = [[0, 0, 9, 9, random.integers(CLASSES)]]
    found = np.vstack([np.column_stack([moved, labels[near]]), strays])
    return truths, np.column_stack([found, random.random(len(found)).round(5)])


def main():
    eval_map = load_eval_map()
    random = np.random.default_rng(1)
    images = [make_image(random) for _ in range(IMAGES)]
    found = [
        [rows[rows[:, 4] == c][:, [0, 1, 2, 3, 5]] for c in range(CLASSES)] for _, rows in images
    ]
    truths = []
    for rows, _ in images:
        plain, difficult = rows[rows[:, 5] == 0], rows[rows[:, 5] == 1]
        truths.append(
            {"bboxes": plain[:, :4], "labels": plain[:, 4]}
            | {"bboxes_ignore": difficult[:, :4], "labels_ignore": difficult[:, 4]}
        )
    cases = []
    for iou, inclusive in ((0.5, True), (0.5, False), (0.7, True)):
        case = {"options": {"iou": iou, "inclusive": inclusive}}
        for name, mode in (("mAP", "area"), ("mAP07", "11points")):
            settings = {"use_legacy_coordinate": inclusive, "eval_mode": mode, "logger": "silent"}
            mean, classes = eval_map(found, truths, iou_thr=iou, nproc=1, **settings)
            case[name] = [mean] + [float(c["ap"]) for c in classes if c["num_gts"] > 0]
        cases.append(case)
    listed = [{"truths": t.tolist(), "found": f.tolist()} for t, f in images]
    text = json.dumps({"images": listed, "cases": cases}, separators=(",", ":"))
    Path(__file__).with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    main()
