"""DETR's loss from transformers and D-FINE's from its authors, on outputs that come from a formula.

Run it with a clone of github.com/Peterande/D-FINE to rewrite query_losses.json.
"""

import json
import sys
from pathlib import Path

import torch
from dfine_upstream import Upstream
from golden import describe_gradient, noise
from transformers import DetrConfig
from transformers.loss.loss_for_object_detection import ForObjectDetectionLoss

CLASSES, QUERIES, LAYERS = 3, 7, 3
# The objects in each image of a batch.
CASES = {"usual": [3, 0, 2], "crowded": [9, 1], "empty": [0, 0]}


def formula_targets(counts):
    boxes = torch.tensor([0.5, 0.5, 0.3, 0.3]) + 0.25 * noise("targets", [sum(counts), 4]).float()
    labels = torch.arange(sum(counts)) * 2 % CLASSES
    parts = zip(boxes.split(counts), labels.split(counts), strict=True)
    return [{"boxes": boxes, "labels": labels} for boxes, labels in parts]


def listed(targets):
    return [{key: value.tolist() for key, value in image.items()} for image in targets]


def detr_terms(logits, boxes, targets):
    """Both are [B, L, Q, ...]. Each term is summed over the layers."""
    config = DetrConfig(num_labels=CLASSES, auxiliary_loss=True, decoder_layers=logits.shape[1])
    labels = [{"boxes": each["boxes"], "class_labels": each["labels"]} for each in targets]
    layers = logits.transpose(0, 1), boxes.transpose(0, 1)
    total, losses, _ = ForObjectDetectionLoss(
        logits[:, -1], labels, "cpu", boxes[:, -1], config, *layers
    )
    terms = {
        ours: weight * sum(value for key, value in losses.items() if key.startswith(theirs))
        for ours, theirs, weight in (
            ("class", "loss_ce", 1),
            ("l1", "loss_bbox", config.bbox_loss_coefficient),
            ("giou", "loss_giou", config.giou_loss_coefficient),
        )
    }
    torch.testing.assert_close(sum(terms.values()), total)
    return terms


def figures(formulas, targets, terms_of):
    """`formulas` have each output's shape, its noise's factor, and what is added to that."""
    outputs = {
        name: (noise(name, shape) * factor + torch.tensor(offset)).float().requires_grad_()
        for name, (shape, factor, offset) in formulas.items()
    }
    terms = terms_of(outputs, targets)
    sum(terms.values()).backward()
    return {
        "outputs": formulas,
        "targets": listed(targets),
        "terms": {name: term.item() for name, term in terms.items()},
        "gradients": {name: describe_gradient(name, each.grad) for name, each in outputs.items()},
    }


def detr_case(counts):
    rows = [len(counts), LAYERS, QUERIES]
    formulas = {
        "layer_logits": ([*rows, CLASSES + 1], 3, [0]),
        "layer_boxes": ([*rows, 4], 0.25, [0.5, 0.5, 0.3, 0.3]),
    }
    return figures(
        formulas, formula_targets(counts), lambda ours, targets: detr_terms(*ours.values(), targets)
    )


def dfine_case(upstream, counts):
    """With two groups of denoising queries. Some sides are negative, some edges past all bins."""
    images, length = len(counts), 4 * max(counts) + QUERIES
    boxes = 0.3, [0.5, 0.5, 0.25, 0.25]
    formulas = {
        "layer_logits": ([images, LAYERS + 1, length, CLASSES], 3, [-2]),
        "layer_boxes": ([images, LAYERS + 1, length, 4], *boxes),
        "layer_bins": ([images, LAYERS, length, 4 * 33], 6, [0]),
        "proposal_logits": ([images, QUERIES, CLASSES], 3, [-2]),
        "proposal_boxes": ([images, QUERIES, 4], *boxes),
    }
    return figures(
        formulas,
        formula_targets(counts),
        lambda ours, targets: upstream.terms_of_plugin_outputs(ours, targets, reg_scale=4),
    )


def main(clone):
    upstream = Upstream(Path(clone))
    shifts = upstream.zoo.dfine_utils.weighting_function(32, torch.tensor([0.5]), torch.tensor([4]))
    golden = {
        "detr_loss": {name: detr_case(counts) for name, counts in CASES.items()},
        "dfine_loss": {name: dfine_case(upstream, counts) for name, counts in CASES.items()},
        "bin_shifts": (shifts / 4).tolist(),
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
