"""What the comparisons of detectors share. A detection is an entry of a COCO results file."""

import argparse
import subprocess
import sys
from pathlib import Path

import torch


def command_line(description):
    parser = argparse.ArgumentParser(description=description)
    build = Path(__file__).resolve().parents[2] / "build"
    parser.add_argument("--build", type=Path, default=build, help="the build to check")
    parser.add_argument("--threads", type=int, default=1, help="of both sides (default: 1)")
    return parser


def run(options, program, *arguments):
    """The output of one of the build's programs."""
    words = [options.build / program, *arguments, "--threads", options.threads]
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"error: {program} failed:\n{result.stderr}")
    return result.stdout


@torch.no_grad()
def detect(network, processor, image):
    """All that transformers finds in a Pillow image."""
    outputs = network(**processor(images=image, return_tensors="pt"))
    (found,) = processor.post_process_object_detection(
        outputs, threshold=0, target_sizes=[image.size[::-1]]
    )
    rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
    return [
        {"category_id": label, "score": score, "bbox": [x0, y0, x1 - x0, y1 - y0]}
        for label, score, (x0, y0, x1, y1) in rows
    ]


def corners(detections):
    boxes = torch.tensor([each["bbox"] for each in detections], dtype=torch.float64)
    return torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1)
