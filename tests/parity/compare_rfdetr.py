"""Holds every size of RF-DETR, with seeded weights, against transformers.

toolkit-predict must give its boxes and masks from the same folder and photo.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from detections import command_line, corners, detect, run
from PIL import Image
from pycocotools import mask as run_lengths
from rfdetr_figures import COCO_LABELS
from scipy.optimize import linear_sum_assignment
from transformers import (
    RfDetrConfig,
    RfDetrForInstanceSegmentation,
    RfDetrForObjectDetection,
    RfDetrImageProcessor,
)

# The input's side, the patch, the windows, the decoder's layers and the queries.
SIZES = {
    "nano": (384, 16, 2, 2, 300),
    "small": (512, 16, 2, 3, 300),
    "medium": (576, 16, 2, 4, 300),
    "large": (704, 16, 2, 4, 300),
    "base": (560, 14, 4, 3, 300),
    "seg-nano": (312, 12, 1, 4, 100),
    "seg-small": (384, 12, 2, 4, 100),
    "seg-medium": (432, 12, 2, 5, 200),
    "seg-large": (504, 12, 2, 5, 300),
    "seg-xlarge": (624, 12, 2, 6, 300),
    "seg-xxlarge": (768, 12, 2, 6, 300),
}
UNLABELLED = [0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83]
LIMITS = {"pixels": 0.5, "score": 1e-3, "1 - mask IoU": 0.02}


@torch.no_grad()
def write_seeded_folder(size, folder):
    """No tensor is left neutral."""
    side, patch, windows, layers, queries = SIZES[size]
    torch.manual_seed(0)
    config = RfDetrConfig(
        backbone_config={
            "model_type": "rf_detr_dinov2",
            "hidden_size": 384,
            "num_attention_heads": 6,
            "image_size": 518 if size == "base" else side,
            "patch_size": patch,
            "num_windows": windows,
            "out_indices": [2, 5, 8, 11] if size == "base" else [3, 6, 9, 12],
        },
        id2label=COCO_LABELS,
        decoder_layers=layers,
        decoder_n_points=2,
        num_queries=queries,
    )
    kind = RfDetrForInstanceSegmentation if "seg" in size else RfDetrForObjectDetection
    network = kind(config)
    for name, tensor in network.named_parameters():
        if tensor.dim() > 1:
            tensor.normal_(0, 0.2 if tensor.dim() == 3 else tensor[0].numel() ** -0.5)
        else:
            tensor.uniform_(*((0.5, 1) if name.endswith("weight") else (-0.2, 0.2)))
    # As in trained weights, what is never labelled is never found.
    (network.model if "seg" in size else network).class_embed.bias[UNLABELLED] = -20
    network.save_pretrained(folder)
    RfDetrImageProcessor(size={"height": side, "width": side}).save_pretrained(folder)
    return kind.from_pretrained(folder).eval()


@torch.no_grad()
def masks_of(network, processor, photo):
    outputs = network(**processor(images=photo, return_tensors="pt"))
    (found,) = processor.post_process_instance_segmentation(
        outputs, threshold=0, target_sizes=[photo.size[::-1]], return_binary_maps=True
    )
    return found["segmentation"]


def compare(options, size, folder):
    network = write_seeded_folder(size, folder)
    processor = RfDetrImageProcessor.from_pretrained(folder)
    photo = Image.open(options.photo).convert("RGB")
    theirs = detect(network, processor, photo)
    flags = ["--checkpoint", folder, "--score-threshold", 0, "--out", folder / "found"]
    run(options, "bin/toolkit-predict", options.photo, *flags)
    ours = json.loads((folder / "found/predictions.json").read_text())
    assert len(ours) == len(theirs) == SIZES[size][4], (len(ours), len(theirs))

    def apart(key):
        first, second = (torch.tensor([each[key] for each in side]) for side in (ours, theirs))
        return (first[:, None] - second).abs()

    pixels = torch.cdist(corners(ours), corners(theirs), p=torch.inf) + 1e6 * apart("category_id")
    pairs = linear_sum_assignment(pixels)
    errors = {"pixels": pixels[pairs].max().item(), "score": apart("score")[pairs].max().item()}
    if "seg" not in size:
        return errors
    # Transformers leaves empty masks out.
    our_masks = [ours[i]["segmentation"] for i in pairs[1].argsort()]
    our_masks = [each for each in our_masks if run_lengths.area(each) > 0]
    overlaps = [
        run_lengths.iou([one], [run_lengths.encode(other.byte().numpy().copy("F"))], [0]).item()
        for one, other in zip(our_masks, masks_of(network, processor, photo), strict=True)
    ]
    assert len(overlaps) > len(ours) / 2, len(overlaps)
    return errors | {"1 - mask IoU": 1 - min(overlaps)}


def main():
    parser = command_line(__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--size", action="append", choices=SIZES)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    faults = []
    for size in options.size or SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            errors = compare(options, size, Path(scratch))
        print(f"{size}:", ", ".join(f"{k} {v:.1e}" for k, v in errors.items()), flush=True)
        faults += [f"{size}'s {key}" for key, error in errors.items() if not error <= LIMITS[key]]
    if faults:
        sys.exit(f"error: too far apart: {', '.join(faults)}")


if __name__ == "__main__":
    main()
