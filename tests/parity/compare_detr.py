"""Holds toolkit-eval with DETR's published weights against transformers, on COCO's val2017.

It needs transformers, timm and pycocotools, and takes a few seconds an image.
"""

import contextlib
import io
import json
import sys
from pathlib import Path

import torch
from detections import command_line, corners, detect, run
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import box_iou
from transformers import AutoImageProcessor, DetrForObjectDetection

MODEL = "facebook/detr-resnet-50"


def detect_all(model, folder, truth):
    network = DetrForObjectDetection.from_pretrained(model).eval()
    processor = AutoImageProcessor.from_pretrained(model)
    return [
        found | {"image_id": image["id"]}
        for image in truth.imgs.values()
        for found in detect(
            network, processor, Image.open(folder / image["file_name"]).convert("RGB")
        )
    ]


def average_precision(truth, detections):
    with contextlib.redirect_stdout(io.StringIO()):
        scoring = COCOeval(truth, truth.loadRes([dict(each) for each in detections]), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return scoring.stats[0]


def has_partner(one, others):
    alike = [
        other
        for other in others
        if (other["image_id"], other["category_id"]) == (one["image_id"], one["category_id"])
        and abs(other["score"] - one["score"]) <= 0.03
    ]
    return bool(alike) and box_iou(corners([one]), corners(alike)).max().item() >= 0.95


def main():
    parser = command_line(__doc__)
    parser.add_argument("coco", type=Path, help="a folder with annotations and val2017")
    parser.add_argument("out", type=Path, help="for the detections; transformers' are reused")
    parser.add_argument("--folder", type=Path, help=f"a copy of {MODEL}, for transformers")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    truth = COCO(options.coco / "annotations/instances_val2017.json")

    options.out.mkdir(parents=True, exist_ok=True)
    kept = options.out / "transformers.json"
    if not kept.exists():
        found = detect_all(options.folder or MODEL, options.coco / "val2017", truth)
        kept.write_text(json.dumps(found))
    theirs = json.loads(kept.read_text())
    flags = ["--checkpoint", f"hf:{MODEL}", "--data", options.coco, "--split", "val", "--json"]
    scores = json.loads(run(options, "bin/toolkit-eval", *flags, "--out", options.out / "ours"))
    ours = json.loads((options.out / "ours/predictions.json").read_text())

    shares = []
    for name, first, second in (("our", ours, theirs), ("transformers'", theirs, ours)):
        partnered = [has_partner(one, second) for one in first if one["score"] > 0.5]
        shares.append(sum(partnered) / len(partnered))
        print(f"{sum(partnered)} of {name} {len(partnered)} detections over 0.5 have a partner")
    our_ap, their_ap = scores["metrics"]["AP"], average_precision(truth, theirs)
    print(f"AP on {len(truth.imgs)} images: {our_ap:.4f}, and transformers' {their_ap:.4f}")
    if min(shares) < 0.95 or abs(our_ap - their_ap) > 0.005:
        sys.exit("error: 95% must have a partner, and the APs be within 0.005")


if __name__ == "__main__":
    main()
