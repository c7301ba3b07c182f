"""The plugin rfdetr as transformers has it. Its loss is transformers' own, which has another value
than rfdetr_loss. With masks, it predicts their two factors, as the plugin does."""

import torch
from compare_rfdetr import SIZES
from torch import nn
from torch.nn import functional
from transformers import RfDetrConfig, RfDetrForInstanceSegmentation, RfDetrForObjectDetection


class Rfdetr(nn.Module):
    def __init__(self, config, has_masks):
        super().__init__()
        self.config, self.has_masks = config, has_masks

    def load_state_dict(self, state, **_options):
        kind = RfDetrForInstanceSegmentation if self.has_masks else RfDetrForObjectDetection
        # This brings the names in files to those of the classes.
        self.detector = kind.from_pretrained(None, config=self.config, state_dict=state).train()
        for name, parameter in self.detector.named_parameters():
            parameter.requires_grad_(not name.endswith("mask_token"))
        # When traced, it would resize its table to the size that it has, which ONNX cannot.
        for module in self.detector.modules():
            if hasattr(module, "interpolate_pos_encoding"):
                module.interpolate_pos_encoding = lambda *_, it=module: it.position_embeddings

    def forward(self, image):
        whole = self.detector
        if not self.has_masks:
            outputs = whole(image)
            return outputs.logits, outputs.pred_boxes
        outputs = whole.model.model(image)
        states = outputs.last_hidden_state
        found = whole.model.predict_class_and_boxes(
            states, outputs.intermediate_reference_points[-1]
        )
        size = [side // whole.downsample_ratio for side in image.shape[2:]]
        features = functional.interpolate(outputs.backbone_features, size, mode="bilinear")
        for block in whole.blocks:
            features = block(features)
        queries = whole.query_features_proj(whole.query_features_block(states))
        project = whole.spatial_features_proj
        offsets = queries @ project.bias[:, None] + whole.segmentation_bias
        queries = torch.cat([queries @ project.weight[:, :, 0, 0], offsets], 2)
        return *found, queries, functional.pad(features, (0, 0, 0, 0, 0, 1), value=1)


def network(recipe, description):
    size = recipe["model"]["size"]
    side, patch, windows, layers, queries = SIZES[size]
    trunk = {"model_type": "rf_detr_dinov2", "hidden_size": 384, "num_attention_heads": 6}
    trunk |= {"image_size": side, "patch_size": patch, "num_windows": windows}
    config = RfDetrConfig(
        backbone_config=trunk | {"out_indices": [3, 6, 9, 12]},
        num_labels=len(description["classes"]),
        decoder_layers=layers,
        decoder_n_points=2,
        num_queries=queries,
        dropout=0.0,
    )
    return Rfdetr(config, size.startswith("seg"))


def masks_of(batch, counts):
    """For each image, [objects, H, W], from runs of an object, a row, and two columns."""
    every = batch["target_masks"].split(batch["target_masks.counts"].tolist())
    for runs, count, size in zip(every, counts, batch["target_mask_size"].tolist(), strict=True):
        masks = torch.zeros(count, *size)
        for number, row, start, end in runs.tolist():
            masks[number, row, start:end] = 1
        yield masks.to(batch["image"].device)


def loss_of_batch(twin, batch):
    if "targets" not in batch:
        counts = batch["target_labels.counts"].tolist()
        parts = {"boxes": batch["target_boxes"], "class_labels": batch["target_labels"]}
        parts = {key: whole.split(counts) for key, whole in parts.items()}
        if twin.has_masks:
            parts["masks"] = masks_of(batch, counts)
        rows = zip(*parts.values(), strict=True)
        batch["targets"] = [dict(zip(parts, row, strict=True)) for row in rows]
    return twin.detector(batch["image"], labels=batch["targets"]).loss
