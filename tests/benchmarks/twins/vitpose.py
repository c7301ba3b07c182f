"""The plugin vitpose, with ViTPose's own trunk, as transformers has it; and heatmap_mse."""

from torch import nn
from transformers import VitPoseBackboneConfig, VitPoseConfig, VitPoseForPoseEstimation

from twins.fastpose import loss

__all__ = ["loss", "network"]


class VitPose(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.estimator = VitPoseForPoseEstimation(config)

    def load_state_dict(self, state, **options):
        return self.estimator.load_state_dict(state, **options)

    def forward(self, image):
        return [self.estimator(image).heatmaps]


def network(recipe, description):
    model = recipe["model"]
    if (model["size"], model["trunk"]) != ("small", "vitpose"):
        raise SystemExit("error: the twin of vitpose is the small one, with the trunk 'vitpose'")
    trunk = VitPoseBackboneConfig(
        image_size=recipe["input_size"],
        hidden_size=384,
        layer_norm_eps=model["eps"],
        out_indices=[12],
    )
    joints = len(description["skeleton"]["names"])
    simple = model["decoder"] == "simple"
    return VitPose(
        VitPoseConfig(backbone_config=trunk, num_labels=joints, use_simple_decoder=simple)
    )
