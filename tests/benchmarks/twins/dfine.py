"""The plugin dfine as transformers has it. Its loss is transformers' own, which matches fewer
outputs than dfine_loss does and so has another value."""

from dfine_configs import dfine_config
from torch import nn
from transformers import DFineForObjectDetection

from twins.layers import renamed

# From the names in files to those of the classes.
RENAMINGS = [
    ("out_proj", "o_proj"),
    (r"\.fc1\.", ".mlp.layers.0."),
    (r"\.fc2\.", ".mlp.layers.1."),
    (r"^model\.encoder\.encoder", "model.encoder.aifi"),
    ("^", "detector."),
]


class Dfine(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.detector = DFineForObjectDetection(config)
        # Only the decoder's copies of the heads are used.
        del self.detector.class_embed, self.detector.bbox_embed

    def load_state_dict(self, state, **options):
        return super().load_state_dict(renamed(state, RENAMINGS), **options)

    def forward(self, image):
        outputs = self.detector(image)
        return outputs.logits, outputs.pred_boxes


def network(recipe, description):
    model = recipe["model"]
    return Dfine(
        dfine_config(
            model["size"],
            num_labels=len(description["classes"]),
            num_queries=model["queries"],
            num_denoising=model["denoising"],
            freeze_backbone_batch_norms=False,
        )
    )


def loss_of_batch(twin, batch):
    counts = batch["target_labels.counts"].tolist()
    parts = zip(*(batch[f"target_{key}"].split(counts) for key in ("boxes", "labels")), strict=True)
    labels = [{"boxes": boxes, "class_labels": labels} for boxes, labels in parts]
    return twin.detector(batch["image"], labels=labels).loss
