"""The plugins ssd_resnet34 and ssd_loss in PyTorch. The network is the parity tests'."""

from ssd_resnet34 import SsdResNet34
from torch import nn
from torch.nn import functional


def network(recipe, description):
    twin = SsdResNet34(len(description["classes"]))
    # The same windows as "same" padding gives, without the padded copy.
    padding = [(side + 1) // 2 % 2 for side in recipe["input_size"]]
    twin.feature_extractor.module.pool = nn.MaxPool2d(3, 2, padding, ceil_mode=True)
    return twin


def loss(outputs, batch, options):
    offsets, logits = outputs
    labels, alpha = batch["anchor_labels"], options["alpha"]
    target = functional.one_hot(labels, logits.shape[2]).float()
    signed = logits * (2 * target - 1)
    log_p = functional.logsigmoid(signed)
    focus = (options["gamma"] * (log_p - signed)).exp()
    classes = -(((2 * alpha - 1) * target + (1 - alpha)) * focus * log_p).sum()
    positive = labels > 0
    errors = functional.smooth_l1_loss(offsets, batch["anchor_offsets"], reduction="none")
    return (classes + (errors.sum(2) * positive).sum()) / positive.sum().clamp(min=1)
