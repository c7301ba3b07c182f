"""Small DETRs and a small D-FINE as transformers saves and runs them, with the formula's weights.

D-FINE's training step is its authors'. Run this with a clone of github.com/Peterande/D-FINE to
rewrite detr.json, detr_own_resnet.json and dfine.json.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from dfine_configs import dfine_config
from dfine_upstream import Upstream, part_named
from golden import describe, describe_gradient, formula_weight, noise
from PIL import Image
from query_losses import detr_terms, formula_targets, listed
from safetensors.torch import load_file, save_file
from transformers import (
    DetrConfig,
    DetrForObjectDetection,
    DetrImageProcessorPil,
    DFineForObjectDetection,
    ResNetConfig,
    RTDetrImageProcessorPil,
)

LABELS = {0: "ant", 1: "bee", 2: "cow"}
# Added to the tensors whose names end so. They keep the image from fading on its way, and give the
# stored constants values that are sensible, but not the configuration's.
DFINE_OFFSETS = {
    ".normalization.weight": 0.5,
    ".norm.weight": 0.5,
    ".lab.scale": 1,
    ".num_points_scale": 0.4,
    ".reg_scale": 6,
    ".up": 0.5,
}
DENOISING = 6
TARGETS = formula_targets([3, 1])


def saved_and_opened(network, processor, offsets, input_shape):
    """The folder's figures, the network that transformers makes of it, and its tensors."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        network.save_pretrained(folder)
        processor.save_pretrained(folder)
        tensors = {
            name: (
                formula_weight(name, tensor.shape)
                + sum(offset for end, offset in offsets.items() if name.endswith(end))
            ).float()
            for name, tensor in load_file(folder / "model.safetensors").items()
            if tensor.is_floating_point()
        }
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        network = type(network).from_pretrained(folder).eval()
        documents = {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}

    with torch.no_grad():
        outputs = network(noise("input", input_shape).float())
    x, y = np.meshgrid(np.arange(101), np.arange(75))
    picture = Image.fromarray(np.dstack([x, y, np.full_like(x, 200)]).astype(np.uint8))
    golden = {
        "documents": dict(sorted(documents.items())),
        "state": {name: list(tensor.shape) for name, tensor in tensors.items()},
        "offsets": offsets,
        "prepared": describe(processor(images=picture, return_tensors="pt")["pixel_values"]),
        "input_shape": input_shape,
        "eval": describe([outputs.logits, outputs.pred_boxes]),
    }
    return golden, network, tensors


def step_figures(input_shape, terms, gradients):
    return {
        "input_shape": input_shape,
        "targets": listed(TARGETS),
        "terms": {name: term.item() for name, term in terms.items()},
        "gradients": {
            name: [float(f"{figure:.5g}") for figure in describe_gradient(name, gradient)]
            for name, gradient in gradients.items()
        },
    }


def detr(size, **trunk):
    sides = {
        f"{side}_{key}": value
        for side in ("encoder", "decoder")
        for key, value in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 24))
    }
    config = DetrConfig(id2label=LABELS, d_model=16, num_queries=9, dropout=0.0, **sides, **trunk)
    processor = DetrImageProcessorPil(size=size)
    return saved_and_opened(DetrForObjectDetection(config), processor, {}, [2, 3, 70, 107])


def detr_with_step():
    golden, network, _ = detr({"shortest_edge": 48, "longest_edge": 99}, backbone="resnet18")
    # With auxiliary_loss, transformers would feed each layer's normalised output to the next.
    decoder, states = network.model.decoder, []
    for layer in decoder.layers:
        layer.register_forward_hook(lambda _layer, _inputs, state: states.append(state))
    network(noise("input", golden["input_shape"]).float())
    found = decoder.layernorm(torch.stack(states, 1))
    logits, boxes = network.class_labels_classifier(found), network.bbox_predictor(found).sigmoid()
    terms = detr_terms(logits, boxes, TARGETS)
    sum(terms.values()).backward()
    gradients = {
        name.replace(".o_proj", ".out_proj").replace(".mlp.", "."): value.grad
        for name, value in network.named_parameters()
        if "backbone" not in name
    }
    return golden | {"train": step_figures(golden["input_shape"], terms, gradients)}


def detr_own_resnet():
    trunk = ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], out_indices=[4]
    )
    return detr({"shortest_edge": 80, "longest_edge": 90}, backbone_config=trunk)[0]


def dfine(upstream):
    config = dfine_config("tiny", id2label=LABELS, num_queries=12, num_denoising=DENOISING)
    processor = RTDetrImageProcessorPil(size={"height": 64, "width": 96})
    # So wide that the outermost cells have no anchor.
    golden, _, tensors = saved_and_opened(
        DFineForObjectDetection(config), processor, DFINE_OFFSETS, [2, 3, 64, 416]
    )
    shape = [2, 3, 96, 96]  # Upstream's positions are right only on a square.
    network = upstream.network(config, tensors)
    terms, theirs = upstream.train(network, noise("input", shape).float(), TARGETS)
    constants = "running_mean", "running_var", "num_points_scale", ".reg_scale", ".up"
    gradients = {name: part_named(name, theirs) for name in tensors if not name.endswith(constants)}
    return golden | {"train": step_figures(shape, terms, gradients)}


def main(clone):
    for name, golden in (
        ("detr", detr_with_step()),
        ("detr_own_resnet", detr_own_resnet()),
        ("dfine", dfine(Upstream(Path(clone)))),
    ):
        Path(__file__).with_name(f"{name}.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
