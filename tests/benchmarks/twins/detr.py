"""The plugin detr as transformers has it, with batch norms that do not train."""

from torch import nn
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from twins.dfine import loss_of_batch
from twins.layers import renamed

__all__ = ["loss_of_batch", "network"]

# From the names in files to those of the classes.
RENAMINGS = [
    (r"model\.conv1", "model.embedder.embedder.convolution"),
    (r"model\.bn1", "model.embedder.embedder.normalization"),
    (r"\.layer(\d)", lambda found: f".encoder.stages.{int(found[1]) - 1}.layers"),
    (r"\.conv(\d)", lambda found: f".layer.{int(found[1]) - 1}.convolution"),
    (r"\.bn(\d)", lambda found: f".layer.{int(found[1]) - 1}.normalization"),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
    ("out_proj", "o_proj"),
    (r"\.fc", ".mlp.fc"),
    ("^", "detector."),
]


class Detr(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.detector = DetrForObjectDetection(config)

    def load_state_dict(self, state, **options):
        return super().load_state_dict(renamed(state, RENAMINGS), **options)

    def forward(self, image):
        outputs = self.detector(image)
        return outputs.logits, outputs.pred_boxes


def network(_recipe, description):
    trunk = ResNetConfig(out_indices=[4])
    classes = len(description["classes"])
    return Detr(DetrConfig(backbone_config=trunk, num_labels=classes, auxiliary_loss=True))
