"""The plugin nnunet's default network, as nnU-Net builds it for prediction."""

from dynamic_network_architectures.architectures.unet import PlainConvUNet
from torch import nn


class Unet(PlainConvUNet):
    def load_state_dict(self, state, **options):
        # It lists most of its tensors under several names, of which our files hold one.
        return super().load_state_dict(state, strict=False, **options)


def network(recipe, description):
    features = recipe["model"]["features"]
    return Unet(
        input_channels=description["channels"],
        n_stages=len(features),
        features_per_stage=features,
        conv_op=nn.Conv3d,
        kernel_sizes=3,
        strides=[1] + [2] * (len(features) - 1),
        n_conv_per_stage=2,
        num_classes=len(description["classes"]) + 1,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=nn.InstanceNorm3d,
        norm_op_kwargs={"affine": True},
        nonlin=nn.LeakyReLU,
    )
