"""Small RF-DETRs as transformers saves and runs them, and their authors' loss.

Run this with a clone of github.com/roboflow/rf-detr to rewrite rfdetr.json, rfdetr_seg.json and
rfdetr_loss.json.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from golden import describe, noise
from query_losses import CASES, CLASSES, QUERIES, figures, formula_targets
from query_models import LABELS, TARGETS, saved_and_opened, step_figures
from rfdetr_upstream import Upstream
from safetensors.torch import load_file
from transformers import (
    RfDetrConfig,
    RfDetrForInstanceSegmentation,
    RfDetrForObjectDetection,
    RfDetrImageProcessor,
)

GROUPS, SETS = 2, 3
OFFSETS = {".lambda1": 0.5}
# Enough for the importer to know COCO's 91 rows.
COCO_LABELS = {row: f"row {row}" for row in range(91)} | {1: "person", 17: "cat", 90: "toothbrush"}


def with_masks(targets, height, width):
    """Each object is the ellipse in its box."""
    x, y = (torch.arange(width) + 0.5) / width, (torch.arange(height)[:, None] + 0.5) / height
    for image in targets:
        across, down, wide, high = image["boxes"].T[..., None, None]
        yield image | {"masks": ((x - across) / wide) ** 2 + ((y - down) / high) ** 2 < 0.25}


def as_runs(golden, targets):
    """Lists the masks as the codec query_masks encodes them."""
    for listed, image in zip(golden["targets"], targets, strict=True):
        edges = torch.nn.functional.pad(image["masks"].int(), (1, 1)).diff()
        runs = torch.cat([(edges == 1).nonzero(), (edges == -1).nonzero()[:, 2:]], 1)
        listed |= {"masks": runs.flatten().tolist(), "mask_size": image["masks"].shape[1:]}
    return golden


def loss_case(upstream, counts, has_masks):
    rows, targets = [len(counts), SETS, GROUPS * QUERIES], formula_targets(counts)
    formulas = {
        "layer_logits": ([*rows, CLASSES], 3, [-2]),
        "layer_boxes": ([*rows, 4], 0.25, [0.5, 0.5, 0.3, 0.3]),
    }
    if has_masks:
        targets = list(with_masks(targets, 21, 30))
        formulas["layer_mask_queries"] = ([*rows, 6], 2, [0])
        for i in range(SETS):
            formulas[f"layer_mask_features.{i}"] = ([len(counts), 5, 14, 19], 2, [0])
    golden = figures(
        formulas, targets, lambda *both: upstream.terms_of_plugin_outputs(*both, GROUPS)
    )
    return as_runs(golden, targets) if has_masks else golden


def small_config(labels, **trunk):
    return RfDetrConfig(
        backbone_config={
            "model_type": "rf_detr_dinov2",
            "hidden_size": 12,
            "num_attention_heads": 2,
            "num_hidden_layers": 4,
            **trunk,
        },
        id2label=labels,
        d_model=16,
        c2f_num_blocks=2,
        decoder_ffn_dim=24,
        intermediate_size=20,
        decoder_layers=2,
        decoder_n_points=2,
        decoder_self_attention_heads=2,
        decoder_cross_attention_heads=4,
        num_queries=9,
        group_detr=GROUPS,
        dropout=0.0,
    )


def detector():
    """Its last layer is not used, its table shrinks one way and grows the other, and it is so wide
    that the outermost cells propose nothing."""
    config = small_config(
        COCO_LABELS, patch_size=2, image_size=14, num_windows=1, out_indices=[1, 3]
    )
    processor = RfDetrImageProcessor(size={"height": 40, "width": 64})
    golden, network, _ = saved_and_opened(
        RfDetrForObjectDetection(config), processor, OFFSETS, [2, 3, 6, 104]
    )
    with torch.no_grad():
        outputs = network(noise("input", golden["input_shape"]).float())
    labelled = sorted({*range(91)} - {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83})
    return golden | {"eval": describe([outputs.logits[..., labelled], outputs.pred_boxes])}


def gradients_by_file_name(network):
    for value in network.parameters():
        value.data = torch.zeros_like(value) if value.grad is None else value.grad
    with tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        gradients = load_file(Path(folder) / "model.safetensors")
        return {name: each.clone() for name, each in gradients.items() if "mask_token" not in name}


def segmenter(upstream):
    config = small_config(LABELS, patch_size=6, image_size=48, num_windows=2, out_indices=[2, 4])
    processor = RfDetrImageProcessor(size={"height": 48, "width": 48})
    shape = [2, 3, 48, 48]  # Transformers cuts windows rightly only from a square.
    golden, network, _ = saved_and_opened(
        RfDetrForInstanceSegmentation(config), processor, OFFSETS, shape
    )
    images, targets = noise("input", shape).float(), list(with_masks(TARGETS, 48, 48))
    golden["eval"] += describe([network(images).pred_masks])
    terms = upstream.terms_of_network(network, images, targets)
    sum(terms.values()).backward()
    step = step_figures(shape, terms, gradients_by_file_name(network))
    return golden | {"train": as_runs(step, targets)}


def main(clone):
    upstream = Upstream(Path(clone))
    losses = {
        kind: {name: loss_case(upstream, counts, kind == "masks") for name, counts in CASES.items()}
        for kind in ("boxes", "masks")
    }
    for name, golden in (
        ("rfdetr_loss", losses),
        ("rfdetr", detector()),
        ("rfdetr_seg", segmenter(upstream)),
    ):
        Path(__file__).with_name(f"{name}.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
