"""The plugin detr as transformers has it, for timing alone: it keeps random weights of its own."""

from torch import nn
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from twins.dfine import loss_of_batch

__all__ = ["loss_of_batch", "network"]


class Detr(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config

    def load_state_dict(self, _state, **_options):
        self.detector = DetrForObjectDetection(self.config)

    def forward(self, image):
        outputs = self.detector(image)
        return outputs.logits, outputs.pred_boxes


def network(_recipe, description):
    trunk = ResNetConfig(out_indices=[4])
    classes = len(description["classes"])
    return Detr(DetrConfig(backbone_config=trunk, num_labels=classes, auxiliary_loss=True))
