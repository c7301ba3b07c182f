"""Runs the loss of a clone of github.com/roboflow/rf-detr, at the points that the plugin draws."""

import importlib
import itertools
import sys
import types
from unittest import mock

import numpy as np
import torch

TERMS = {"class": "ce", "l1": "bbox", "giou": "giou", "mask": "mask_ce", "dice": "mask_dice"}


def plugin_points():
    """A function that gives the next points of RandomKey(0), in an array of any shape."""
    golden, drawn = np.uint64(0x9E3779B97F4A7C15), 0

    def mix(z):
        z = z + golden
        z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return z ^ z >> np.uint64(31)

    def draw(*shape):
        nonlocal drawn
        index = np.arange(drawn, drawn := drawn + int(np.prod(shape)), dtype=np.uint64)
        bits = mix(mix(np.zeros(1, np.uint64)) + index * golden)
        parts = np.stack([bits, bits >> np.uint64(16)], 1) % np.uint64(65536)
        return torch.from_numpy((parts + 0.5) / 65536).float().reshape(*shape, 2)

    return draw


def draws_in_upstreams_order(sets, size, matches):
    """The plugin's sets are the proposals and then the layers. Upstream's are the last layer, the
    other layers, and the proposals."""
    draw, cells = plugin_points(), size[0] * size[1] // 16
    for_costs = [draw(1, cells) for _ in range(sets)]
    count = max(size[0], cells)
    parts = [3 * count, count - 3 * count // 4]
    for_terms = [draw(matches, sum(parts)).split(parts, 1) for _ in range(sets)]
    for index in (sets - 1, *range(1, sets - 1), 0):
        yield for_costs[index]
        if matches:
            yield from (part.contiguous() for part in for_terms[index])


class Upstream:
    def __init__(self, clone):
        # The packages' own __init__ files import the whole trainer, and all that it needs.
        for name in ("rfdetr", "rfdetr.models", "rfdetr.util"):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = [str(clone.joinpath(*name.split(".")))]
        for name in ("rfdetr.models.backbone", "rfdetr.models.transformer"):
            sys.modules[name] = mock.Mock()
        self.code = importlib.import_module("rfdetr.models.lwdetr")

    def terms(self, logits, boxes, masks, targets, groups):
        """Each is a list over the plugin's sets; `masks` may be None. Terms are their sums."""
        settings = types.SimpleNamespace(
            device="cpu",
            num_classes=logits[0].shape[2] - 1,
            num_select=1,
            dec_layers=len(logits) - 1,
            group_detr=groups,
            segmentation_head=masks is not None,
            cls_loss_coef=1 if masks is None else 5,
            set_cost_class=2,
            focal_alpha=0.25,
            mask_point_sample_ratio=16,
            **dict.fromkeys(("set_cost_giou", "giou_loss_coef"), 2),
            **dict.fromkeys(("set_cost_bbox", "bbox_loss_coef"), 5),
            **dict.fromkeys(("mask_ce_loss_coef", "mask_dice_loss_coef"), 5),
            **dict.fromkeys(("aux_loss", "two_stage", "ia_bce_loss"), True),
            **dict.fromkeys(("use_varifocal_loss", "use_position_supervised_loss"), False),
        )
        criterion, _ = self.code.build_criterion_and_postprocessors(settings)
        sets = [
            {"pred_logits": one, "pred_boxes": box, "pred_masks": mask}
            for one, box, mask in zip(logits, boxes, masks or itertools.repeat(None), strict=False)
        ]
        outputs = sets[-1] | {"aux_outputs": sets[1:-1], "enc_outputs": sets[0]}
        queries = logits[0].shape[1] // groups
        matches = groups * sum(min(len(each["labels"]), queries) for each in targets)
        draws = masks and draws_in_upstreams_order(len(sets), masks[0].shape[2:], matches)
        with mock.patch("torch.rand", lambda *_, **__: next(draws)):
            losses = criterion.train()(outputs, targets)
        return {
            ours: sum(
                weight * losses[key]
                for key, weight in criterion.weight_dict.items()
                if key.startswith(f"loss_{theirs}")
            )
            for ours, theirs in TERMS.items()
            if f"loss_{theirs}" in losses
        }

    def terms_of_plugin_outputs(self, outputs, targets, groups):
        masks = None
        if "layer_mask_queries" in outputs:
            masks = [
                torch.einsum("bnc,bchw->bnhw", each[..., :-1], outputs[f"layer_mask_features.{i}"])
                + each[..., -1, None, None]
                for i, each in enumerate(outputs["layer_mask_queries"].unbind(1))
            ]
        logits, boxes = (outputs[f"layer_{name}"].unbind(1) for name in ("logits", "boxes"))
        return self.terms(logits, boxes, masks, targets, groups)

    def terms_of_network(self, network, images, targets):
        """For transformers' RfDetrForInstanceSegmentation, in training."""
        detector, size = network.train().model, images.shape[2:]
        found = detector.model(images)
        proposals, states = found.enc_outputs_class, found.intermediate_hidden_states
        logits, boxes = detector.predict_class_and_boxes(states, found.init_reference_points[None])
        return self.terms(
            [detector.predict_encoder_class_logits(proposals), *logits],
            [found.enc_outputs_coord_logits, *boxes],
            [
                network.segmentation_head(found.backbone_features, proposals, size, True),
                *network.segmentation_head(found.backbone_features, states, size),
            ],
            targets,
            network.config.group_detr,
        )
