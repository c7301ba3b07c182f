"""Writes mask_scores.json: small cases with the answers of PySODMetrics and Pillow.

With a folder of masks and one of predictions as arguments, it prints PySODMetrics' scores for those
instead, under the names that toolkit-eval gives them. Needs pysodmetrics and pillow.
"""

import json
import sys
from pathlib import Path

import numpy as np
import py_sod_metrics as sod
from PIL import Image


def scores(pairs):
    dynamic = {"with_dynamic": True, "with_adaptive": False}
    curves = sod.FmeasureV2(
        {
            "Dice": sod.DICEHandler(**dynamic),
            "IoU": sod.IOUHandler(**dynamic),
            "Sen": sod.SensitivityHandler(**dynamic),
            "Spe": sod.SpecificityHandler(**dynamic),
        }
    )
    others = [sod.WeightedFmeasure(), sod.Smeasure(), sod.MAE(), sod.Emeasure()]
    for prediction, mask in pairs:
        for measure in [curves, *others]:
            measure.step(prediction, mask)
    found = {key: value for measure in others for key, value in measure.get_results().items()}
    results = {"wFm": found["wfm"], "Sm": found["sm"], "MAE": found["mae"]}
    by_threshold = {name: value["dynamic"] for name, value in curves.get_results().items()}
    for name, curve in {**by_threshold, "Em": found["em"]["curve"]}.items():
        results["meanDic" if name == "Dice" else f"mean{name}"] = curve.mean()
        results[f"max{name}"] = curve.max()
    return {name: float(value) for name, value in results.items()}


def grey(path):
    return np.array(Image.open(path).convert("L"))


def rows_then_columns(picture, width, height):
    """In a fixed order: Pillow 13 may swap the passes, which changes the rounding."""
    narrow = picture.resize((width, picture.height), Image.BILINEAR)
    return narrow.resize((width, height), Image.BILINEAR)


def write_cases():
    generator = np.random.default_rng(0)
    y, x = np.mgrid[:14, :19]
    masks = [(x - 6) ** 2 + (y - 5) ** 2 < 17, ((x > 12) & (y < 5)) | ((x < 4) & (y > 8))]
    pairs = []
    for mask in masks:
        levels = np.roll(mask, 1, 1) * 150 + generator.integers(0, 106, mask.shape)
        levels[0, 0], levels[3, 14] = 0, 255
        pairs.append((levels.astype(np.uint8), mask.astype(np.uint8) * 255))
    picture = Image.fromarray(pairs[0][0])
    cases = {
        "size": [14, 19],
        "pairs": [[array.flatten().tolist() for array in pair] for pair in pairs],
        "scores": scores(pairs),
        "resized": [
            {
                "size": [height, width],
                "pixels": list(rows_then_columns(picture, width, height).tobytes()),
            }
            for height, width in [(5, 7), (9, 30), (17, 3)]
        ],
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(cases) + "\n")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        truth, predictions = map(Path, sys.argv[1:])
        files = sorted(truth.iterdir())
        print(json.dumps(scores((grey(predictions / f"{f.stem}.png"), grey(f)) for f in files)))
    else:
        write_cases()
