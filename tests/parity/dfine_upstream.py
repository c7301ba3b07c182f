"""Runs the network and the loss of a clone of github.com/Peterande/D-FINE."""

import functools
import importlib
import itertools
import re
import sys
import types
from unittest import mock

import torch

TERMS = {"class": "vfl", "l1": "bbox", "giou": "giou", "bins": "fgl", "distillation": "ddf"}

# From the names in a Hugging Face folder to upstream's, each in turn.
RENAMINGS = [
    (r"^model\.", ""),
    (r"^backbone\.model\.embedder", "backbone.stem"),
    (r"^backbone\.model\.encoder", "backbone"),
    (r"\.convolution\.", ".conv."),
    (r"\.normalization\.", ".bn."),
    (r"^(\w+)_input_proj\.(\d)\.0", r"\1.input_proj.\2.conv"),
    (r"^(\w+)_input_proj\.(\d)\.1", r"\1.input_proj.\2.norm"),
    (r"(_blocks\.\d)\.csp_rep1", r"\1.cv2.0"),
    (r"(_blocks\.\d)\.csp_rep2", r"\1.cv3.0"),
    (r"(_blocks\.\d)\.conv([23])", r"\1.cv\2.1"),
    (r"(_blocks\.\d)\.conv([14])", r"\1.cv\2"),
    (r"(downsample_convs\.\d)\.conv", r"\1.0.cv"),
    (r"self_attn_layer_norm", "norm1"),
    (r"^(encoder.*)final_layer_norm", r"\1norm2"),
    (r"final_layer_norm", "norm3"),
    (r"\.fc(\d)", r".linear\1"),
    (r"encoder_attn", "cross_attn"),
    (r"\.[qkv]_proj\.", ".in_proj_"),
    (r"^decoder\.(layers|lqe_layers)", r"decoder.decoder.\1"),
    (r"^decoder\.class_embed", "decoder.dec_score_head"),
    (r"^decoder\.bbox_embed", "decoder.dec_bbox_head"),
    (r"^enc_output\.0", "enc_output.proj"),
    (r"^enc_output\.1", "enc_output.norm"),
    (r"^(enc_|denoising_)", r"decoder.\1"),
]


def part_named(name, tensors):
    """Of upstream's tensors, what a folder has under that name."""
    theirs = name
    for pattern, replacement in RENAMINGS:
        theirs = re.sub(pattern, replacement, theirs)
    stacked = re.search(r"\.([qkv])_proj\.", name)
    return tensors[theirs].chunk(3)["qkv".index(stacked[1])] if stacked else tensors[theirs]


def mix(z):
    z = (z + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def denoising_draws(targets, classes, pairs):
    """The numbers that the plugin draws from RandomKey(0), as the arrays that upstream draws."""
    bits = (mix(mix(0) + i * 0x9E3779B97F4A7C15) for i in itertools.count())

    def uniform():
        return (next(bits) >> 11) / 2**53

    most = max(1, *(len(each["labels"]) for each in targets))
    shape = len(targets), 2 * most * max(pairs // most, 1)
    redraw, labels = torch.ones(shape), torch.zeros(shape, dtype=torch.int32)
    ways, lengths = torch.zeros(*shape, 4), torch.zeros(*shape, 4)
    for image, row in itertools.product(*map(range, shape)):
        if row % most >= len(targets[image]["labels"]):
            continue
        redraw[image, row] = uniform()
        if redraw[image, row] < 0.25:
            labels[image, row] = next(bits) % classes
        for edge in range(4):
            ways[image, row, edge] = uniform() < 0.5
            lengths[image, row, edge] = uniform()
    return {"rand_like": [redraw, lengths], "randint_like": [labels, ways]}


class Upstream:
    def __init__(self, clone):
        # The packages' own __init__ files import the whole trainer, and all that it needs.
        for name in ("src", "src.nn", "src.nn.backbone", "src.misc", "src.zoo"):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = [str(clone.joinpath(*name.split(".")))]
        sys.modules["src.core"] = mock.Mock(register=lambda: lambda made: made)
        sys.modules["src.misc.dist_utils"] = mock.Mock(
            get_world_size=lambda: 1, is_dist_available_and_initialized=lambda: False
        )
        self.zoo = importlib.import_module("src.zoo.dfine")
        self.trunk = importlib.import_module("src.nn.backbone.hgnetv2").HGNetv2

    def network(self, config, tensors):
        """For transformers' configuration, with the tensors of its folder."""
        trunk = config.backbone_config
        keys = "in_channels mid_channels out_channels num_blocks downsample light_block kernel_size"
        stages = zip(
            *(getattr(trunk, f"stage_{key}") for key in [*keys.split(), "numb_of_layers"]),
            strict=True,
        )
        self.trunk.arch_configs["given"] = {
            "stem_channels": trunk.stem_channels,
            "stage_config": dict(enumerate(stages)),
            "url": None,
        }
        network = self.zoo.DFINE(
            self.trunk(
                "given",
                use_lab=trunk.use_learnable_affine_block,
                return_idx=[stage - 1 for stage in trunk.out_indices],
                freeze_at=-1,
                freeze_norm=False,
                pretrained=False,
            ),
            self.zoo.HybridEncoder(
                config.encoder_in_channels,
                config.feat_strides,
                config.encoder_hidden_dim,
                dim_feedforward=config.encoder_ffn_dim,
                use_encoder_idx=config.encode_proj_layers,
                expansion=config.hidden_expansion,
                depth_mult=config.depth_mult,
            ),
            self.zoo.DFINETransformer(
                config.num_labels,
                config.d_model,
                config.num_queries,
                config.decoder_in_channels,
                config.feat_strides,
                config.num_feature_levels,
                config.decoder_n_points,
                num_layers=config.decoder_layers,
                dim_feedforward=config.decoder_ffn_dim,
                num_denoising=config.num_denoising,
            ),
        )
        state = network.state_dict()
        for tensor in state.values():
            if tensor.is_floating_point():
                tensor.fill_(torch.nan)
        for name, tensor in tensors.items():
            part_named(name, state).copy_(tensor)
        assert not any(tensor.isnan().any() for tensor in state.values())
        return network

    def terms(self, outputs, targets):
        """Each summed over all the outputs. The settings are those of dfine_hgnetv2.yml."""
        costs = {"cost_class": 2, "cost_bbox": 5, "cost_giou": 2}
        criterion = self.zoo.DFINECriterion(
            self.zoo.HungarianMatcher(costs, use_focal_loss=True, alpha=0.25, gamma=2.0),
            {"loss_vfl": 1, "loss_bbox": 5, "loss_giou": 2, "loss_fgl": 0.15, "loss_ddf": 1.5},
            ["vfl", "boxes", "local"],
            alpha=0.75,
            num_classes=outputs["pred_logits"].shape[2],
        )
        # Which of two equally frequent objects a query keeps is left to an unstable sort.
        with mock.patch("torch.argsort", functools.partial(torch.argsort, stable=True)):
            losses = criterion(outputs, targets)
        return {
            ours: sum(value for key, value in losses.items() if key.startswith(f"loss_{theirs}"))
            for ours, theirs in TERMS.items()
        }

    def train(self, network, images, targets):
        """The terms of a step with the plugin's random numbers, and every parameter's gradient."""
        decoder = network.decoder
        draws = denoising_draws(targets, decoder.num_classes, decoder.num_denoising)
        with mock.patch.multiple(torch, **{k: mock.Mock(side_effect=v) for k, v in draws.items()}):
            outputs = network.train()(images, targets)
        terms = self.terms(outputs, targets)
        sum(terms.values()).backward()
        named = network.named_parameters()
        return terms, {name: value.grad for name, value in named if value.grad is not None}

    def terms_of_plugin_outputs(self, ours, targets, reg_scale):
        """`ours` are what plugins/models/dfine gives in training."""
        logits, boxes, bins = (ours[f"layer_{key}"] for key in ("logits", "boxes", "bins"))
        count = logits.shape[2] - ours["proposal_logits"].shape[1]

        def outputs_at(rows):
            plain = {"pred_logits": logits[:, -1, rows], "pred_boxes": boxes[:, -1, rows]}
            shared = {
                "ref_points": boxes[:, -1, rows],
                "teacher_corners": bins[:, -1, rows],
                "teacher_logits": logits[:, -2, rows],
            }
            layers = zip(
                *(each[:, :, rows].unbind(1) for each in (logits, boxes, bins)), strict=False
            )
            keys = "pred_logits", "pred_boxes", "pred_corners"
            return [dict(zip(keys, layer, strict=True)) | shared for layer in layers], plain

        (*earlier, outputs), plain = outputs_at(slice(count, None))
        outputs |= {
            "aux_outputs": earlier,
            "pre_outputs": plain,
            "enc_aux_outputs": [
                {"pred_logits": ours["proposal_logits"], "pred_boxes": ours["proposal_boxes"]}
            ],
            "enc_meta": {"class_agnostic": False},
            "up": torch.tensor([0.5]),
            "reg_scale": torch.tensor([float(reg_scale)]),
        }
        if count:
            most = max(len(each["labels"]) for each in targets)
            firsts = torch.arange(0, count, 2 * most)[:, None]
            positives = [(firsts + torch.arange(len(each["labels"]))).flatten() for each in targets]
            outputs["dn_outputs"], outputs["dn_pre_outputs"] = outputs_at(slice(count))
            outputs["dn_meta"] = {"dn_positive_idx": positives, "dn_num_group": len(firsts)}
        return self.terms(outputs, targets)
