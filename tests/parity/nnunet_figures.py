"""Small networks of nnU-Net's, and its loss, on the formula's numbers. Rewrites nnunet_*.json.

Needs nnunetv2 2.8.1, which brings dynamic_network_architectures.
"""

import json
from pathlib import Path

from dynamic_network_architectures.architectures.unet import PlainConvUNet, ResidualEncoderUNet
from golden import describe_gradient, noise, write_golden
from nnunetv2.training.loss.compound_losses import DC_and_CE_loss
from nnunetv2.training.loss.deep_supervision import DeepSupervisionWrapper
from nnunetv2.training.loss.dice import MemoryEfficientSoftDiceLoss
from torch import nn
from torch.nn import functional

HERE = Path(__file__).parent
LEVELS = [[2, 3, 6, 3, 2], [2, 3, 6, 6, 4], [2, 3, 6, 12, 8]]
IGNORED = 3


def as_plugin(kind):
    """Without the duplicates among its tensors, and with the outputs in the plugin's order."""

    class Network(kind):
        def state_dict(self):
            return {
                name: tensor
                for name, tensor in super().state_dict().items()
                if "all_modules" not in name and not name.startswith("decoder.encoder")
            }

        def forward(self, image):
            outputs = super().forward(image)
            return outputs[-2::-1] if self.training else outputs[:1]

    return Network


def write_network(name, kind, input_shape, gradient_names, *layout):
    is_3d = len(input_shape) == 5
    features, kernels, strides, blocks, decoder_blocks = layout
    network = as_plugin(kind)(
        *(input_shape[1], len(features), features, nn.Conv3d if is_3d else nn.Conv2d),
        *(kernels, strides, blocks, 3, decoder_blocks),
        conv_bias=True,
        norm_op=nn.InstanceNorm3d if is_3d else nn.InstanceNorm2d,
        norm_op_kwargs={"eps": 1e-5, "affine": True},
        nonlin=nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
        deep_supervision=True,
    )
    shared = ["decoder.transpconvs.0.weight", "decoder.seg_layers.1.weight"]
    write_golden(HERE / f"nnunet_{name}.json", network, input_shape, gradient_names + shared)


def loss_figures(batch_dice):
    """As nnUNetTrainer sets it up for a network of five stages, and with an ignore label."""
    options = {"batch_dice": batch_dice, "smooth": 1e-5, "do_bg": False, "ddp": False}
    one = DC_and_CE_loss(options, {}, ignore_label=IGNORED, dice_class=MemoryEfficientSoftDiceLoss)
    mask = (noise("mask", [2, 1, *LEVELS[-1][2:]]) * 2 + 2).floor()
    logits = [(3 * noise(f"level_{i}", shape)).requires_grad_() for i, shape in enumerate(LEVELS)]
    targets = [functional.interpolate(mask, shape[2:], mode="nearest-exact") for shape in LEVELS]
    loss = DeepSupervisionWrapper(one, [4 / 7, 2 / 7, 1 / 7])(logits[::-1], targets[::-1])
    loss.backward()
    gradients = [describe_gradient(f"level_{i}", each.grad) for i, each in enumerate(logits)]
    return {"batch_dice": batch_dice, "levels": LEVELS, "loss": loss.item(), "gradients": gradients}


def main():
    kernels = [[1, 3, 3], [3, 3, 3], [3, 3, 3], [3, 3, 3]]
    strides = [[1, 1, 1], [1, 2, 2], [2, 2, 2], [2, 2, 1]]
    first = ["encoder.stages.0.0.convs.0.conv.weight"]
    layout = [4, 8, 12, 12], kernels, strides, [2] * 4, [2] * 3
    write_network("plain", PlainConvUNet, [2, 2, 8, 24, 16], first, *layout)
    first = ["encoder.stem.convs.0.conv.weight", "encoder.stages.1.blocks.0.skip.1.conv.weight"]
    layout = [4, 8, 12, 12], kernels, strides, [1, 3, 4, 6], [1] * 3
    write_network("residual", ResidualEncoderUNet, [2, 2, 8, 24, 16], first, *layout)
    layout = [4, 6, 8, 10], [3, 5, 3, 3], [1, 2, 1, 2], [2, 1, 2, 1], [3, 2, 1]
    write_network("residual_2d", ResidualEncoderUNet, [2, 2, 20, 28], first, *layout)
    losses = [loss_figures(batch_dice) for batch_dice in (False, True)]
    (HERE / "nnunet_loss.json").write_text(json.dumps(losses) + "\n")


if __name__ == "__main__":
    main()
