"""Holds every size of D-FINE, with seeded weights, against transformers and against its authors.

toolkit-predict must give transformers' detections. With --upstream, a training step must have the
loss terms and the gradients of that code; this needs the target step_benchmark built.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from detections import command_line, corners, detect, run
from dfine_configs import PUBLISHED_PARAMETERS, dfine_config
from dfine_upstream import Upstream, part_named
from PIL import Image
from safetensors.torch import load_file
from scipy.optimize import linear_sum_assignment
from transformers import AutoImageProcessor, DFineForObjectDetection, RTDetrImageProcessor

# Not square, and so wide that the outermost cells at stride 8 have no anchor.
INPUT_SIZE = {"height": 256, "width": 416}
# The gradients are by the network's outputs and by its weights. The second is within 1e-4 only if
# rounding takes no ReLU or sampled point across a kink: for nano, upstream's own float32 is 2e-3
# from its float64.
LIMITS = {"pixels": 0.5, "score": 1e-3, "terms": 1e-4, "by outputs": 1e-4, "by weights": 1e-2}


@torch.no_grad()
def write_seeded_folder(size, folder, photo):
    """No tensor is left neutral, and the norms fit the photo, so that it reaches the outputs."""
    torch.manual_seed(0)
    config = dfine_config(size, num_labels=80, freeze_backbone_batch_norms=False)
    network = DFineForObjectDetection(config)
    for name, tensor in network.named_parameters():
        if tensor.dim() > 1:
            tensor.normal_(0, tensor[0].numel() ** -0.5)
        elif tensor.requires_grad:
            tensor.uniform_(*((0.5, 1) if name.endswith(("weight", "scale")) else (-0.2, 0.2)))
    # Otherwise the class term would drown the others.
    for head in (network.model.enc_score_head, *network.model.decoder.class_embed):
        head.bias -= 4
    if size == "xlarge":
        network.model.decoder.reg_scale.fill_(8)

    processor = RTDetrImageProcessor(size=INPUT_SIZE)
    norms = [each for each in network.eval().modules() if isinstance(each, torch.nn.BatchNorm2d)]
    for norm in norms:
        # With more units active, so deep a random network does not magnify rounding.
        norm.bias += 1
        norm.train().momentum = 1
    network(**processor(images=photo, return_tensors="pt"))
    for norm in norms:
        norm.running_var.mul_(torch.empty_like(norm.bias).uniform_(0.9, 1.2)).add_(1e-3)
    network.config.freeze_backbone_batch_norms = True
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return config


def compare_predictions(options, size, folder):
    network = DFineForObjectDetection.from_pretrained(folder).eval()
    assert network.num_parameters() == PUBLISHED_PARAMETERS[size], network.num_parameters()
    theirs = detect(
        network,
        # torchvision rounds 1 pixel in 5,000 otherwise, and random weights then pick other cells.
        AutoImageProcessor.from_pretrained(folder, backend="pil"),
        Image.open(options.photo).convert("RGB"),
    )
    flags = ["--checkpoint", folder, "--score-threshold", 0, "--out", folder / "found"]
    run(options, "bin/toolkit-predict", options.photo, *flags)
    ours = json.loads((folder / "found/predictions.json").read_text())
    # The toolkit leaves out a box with a negative side.
    theirs = [each for each in theirs if min(each["bbox"][2:]) > 0]
    assert len(ours) == len(theirs) > 200, (len(ours), len(theirs))

    def apart(key):
        first, second = (torch.tensor([each[key] for each in side]) for side in (ours, theirs))
        return (first[:, None] - second).abs()

    pixels = torch.cdist(corners(ours), corners(theirs), p=torch.inf) + 1e6 * apart("category_id")
    pairs = linear_sum_assignment(pixels)
    return {"pixels": pixels[pairs].max().item(), "score": apart("score")[pairs].max().item()}


def error_of(ours, theirs):
    """Of lists of tensors, as a share of their length."""
    ours, theirs = (
        torch.cat([each.flatten() for each in side]).double() for side in (ours, theirs)
    )
    return ((ours - theirs).norm() / theirs.norm()).item()


def compare_training(options, upstream, size, config, folder):
    side = 256 if size == "nano" else 128  # The least with a cell for each query.
    weights = folder / "model.safetensors"
    settings = [f"model.size={size}", f"input_size={side}", f"weights={weights}", "backbone=none"]
    run(
        options,
        "tests/step_benchmark",
        *["--plugin", "dfine", "--batch-size", 2, "--steps", 0, "--save", folder],
        *["--gradients", folder / "step.safetensors"],
        *[word for setting in settings for word in ("--set", setting)],
    )
    batch, step = (load_file(folder / f"{name}.safetensors") for name in ("batch", "step"))
    terms, outputs, gradients = (
        {name.removeprefix(kind): value for name, value in step.items() if name.startswith(kind)}
        for kind in ("term/", "output/", "gradient/")
    )
    counts = batch["target_labels.counts"].tolist()
    parts = zip(*(batch[f"target_{key}"].split(counts) for key in ("boxes", "labels")), strict=True)
    targets = [{"boxes": boxes, "labels": labels} for boxes, labels in parts]

    tensors = load_file(weights)
    given = {k: v.requires_grad_() for k, v in outputs.items() if k.startswith(("layer", "prop"))}
    alone = upstream.terms_of_plugin_outputs(given, targets, tensors["model.decoder.reg_scale"])
    sum(alone.values()).backward()
    whole, theirs = upstream.train(upstream.network(config, tensors), batch["image"], targets)
    names = [name for name in gradients if name in tensors]
    assert sum(gradients[name].numel() for name in names) == sum(map(torch.numel, theirs.values()))
    return {
        "terms": max(error_of([terms[k]], [each[k]]) for each in (alone, whole) for k in each),
        "by outputs": max(error_of([gradients[k]], [v.grad]) for k, v in given.items()),
        "by weights": error_of(
            [gradients[k] for k in names], [part_named(k, theirs) for k in names]
        ),
    }


def main():
    parser = command_line(__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--size", action="append", choices=PUBLISHED_PARAMETERS)
    parser.add_argument("--upstream", type=Path, help="a clone of github.com/Peterande/D-FINE")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    upstream = options.upstream and Upstream(options.upstream)
    faults = []
    for size in options.size or PUBLISHED_PARAMETERS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            config = write_seeded_folder(size, folder, Image.open(options.photo).convert("RGB"))
            errors = compare_predictions(options, size, folder)
            if upstream:
                errors |= compare_training(options, upstream, size, config, folder)
        print(f"{size}:", ", ".join(f"{k} {v:.1e}" for k, v in errors.items()), flush=True)
        faults += [f"{size}'s {key}" for key, error in errors.items() if not error <= LIMITS[key]]
    if faults:
        sys.exit(f"error: too far apart: {', '.join(faults)}")


if __name__ == "__main__":
    main()
