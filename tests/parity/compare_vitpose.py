"""Holds the published shapes of ViTPose, with seeded weights, against transformers.

From the same folder, photo and boxes, toolkit-predict must give transformers' joints.
A random map may be nearly flat at its peak. DARK then steps far, by an amount that a crop's
rounding changes, so those joints are counted and reported apart, under the same limit.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from detections import command_line, run
from PIL import Image
from transformers import VitPoseForPoseEstimation, VitPoseImageProcessor
from transformers.models.vitpose import image_processing_vitpose as decoding
from vitpose import find_poses, vitpose_config

# Whether the decoder is simple; the width, layers and heads; the experts and their channels.
SHAPES = {
    "plus-small": (False, 384, 12, 12, 6, 96),
    "base-simple": (True, 768, 12, 12, 1, 0),
    "base": (False, 768, 12, 12, 1, 0),
    "plus-base": (False, 768, 12, 12, 6, 192),
    "plus-large": (False, 1024, 24, 16, 6, 256),
    "plus-huge": (False, 1280, 32, 16, 6, 320),
}
KEYS = ["hidden_size", "num_hidden_layers", "num_attention_heads", "num_experts", "part_features"]
# In shares of the photo: all of it, a tall box, and a wide one at its corner.
BOXES = [[0, 0, 1, 1], [0.3, 0.11, 0.23, 0.8], [0.58, 0.7, 0.42, 0.3]]
LIMITS = {"pixels": 0.5, "score": 1e-3, "flat peaks": 2, "pixels there": 0.5}
FAR_CELLS = 5


@torch.no_grad()
def write_seeded_folder(shape, folder):
    """No tensor is left neutral, and the maps' peaks are about 1, as trained ones are."""
    torch.manual_seed(0)
    simple, *trunk = SHAPES[shape]
    network = VitPoseForPoseEstimation(
        vitpose_config(simple, **dict(zip(KEYS, trunk, strict=True)))
    )
    for name, tensor in network.named_parameters():
        if tensor.dim() > 1:
            tensor.normal_(0, 0.5 if "position" in name else tensor[0].numel() ** -0.5)
        else:
            tensor.uniform_(*((0.5, 1) if name.endswith("weight") else (-0.2, 0.2)))
    network.head.conv.bias += 0.5
    network.save_pretrained(folder)
    VitPoseImageProcessor().save_pretrained(folder)


def compare(options, folder):
    photo = Image.open(options.photo).convert("RGB")
    boxes = (torch.tensor(BOXES) * torch.tensor(2 * photo.size)).tolist()
    network = VitPoseForPoseEstimation.from_pretrained(folder).eval()
    _, maps, theirs = find_poses(
        network, VitPoseImageProcessor.from_pretrained(folder), photo, boxes
    )
    del network
    peaks, _ = decoding.get_keypoint_predictions(maps.numpy())
    steps = decoding.post_dark_unbiased_data_processing(peaks.copy(), maps.numpy(), 11) - peaks
    flat = torch.from_numpy(steps).abs().amax(2) > FAR_CELLS

    entry = {"image_id": 1, "file_name": options.photo.name, "score": 1}
    (folder / "boxes.json").write_text(json.dumps([entry | {"bbox": box} for box in boxes]))
    flags = ["--checkpoint", folder, "--detector", folder / "boxes.json", "--out", folder / "found"]
    run(options, "bin/toolkit-predict", options.photo, *flags)
    poses = json.loads((folder / "found/alphapose-results.json").read_text())
    poses.sort(key=lambda pose: pose["box"][0])
    apart = (torch.tensor([pose["keypoints"] for pose in poses]).view_as(theirs) - theirs).abs()
    pixels = apart[..., :2].amax(2)
    return {
        "pixels": pixels[~flat].max().item(),
        "score": apart[..., 2].max().item(),
        "flat peaks": flat.sum().item(),
        "pixels there": (pixels * flat).max().item(),
    }


def main():
    parser = command_line(__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--shape", action="append", choices=SHAPES)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    faults = []
    for shape in options.shape or SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            write_seeded_folder(shape, Path(scratch))
            errors = compare(options, Path(scratch))
        print(f"{shape}:", ", ".join(f"{k} {v:.2g}" for k, v in errors.items()), flush=True)
        faults += [f"{shape}'s {key}" for key, limit in LIMITS.items() if not errors[key] <= limit]
    if faults:
        sys.exit(f"error: too far apart: {', '.join(faults)}")


if __name__ == "__main__":
    main()
