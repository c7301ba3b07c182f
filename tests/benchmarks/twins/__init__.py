"""PyTorch versions of the bundled networks and losses, with the plugins' tensor names.

Each module has `network(recipe, description)` and `loss(outputs, batch, options)`; or for the
second, if the network needs the targets too, `loss_of_batch(network, batch)`.
"""

import importlib
import json

import torch
from safetensors import safe_open


class Twin:
    """The network of one of our checkpoints, with its weights."""

    def __init__(self, path):
        with safe_open(path, "pt") as file:
            self.recipe, description, self.progress = (
                json.loads(file.metadata()[f"toolkit.{key}"])
                for key in ("recipe", "description", "progress")
            )
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        self.module = importlib.import_module(f"twins.{self.recipe['plugin']}")
        with torch.device("meta"):
            self.network = self.module.network(self.recipe, description)
        self.network.load_state_dict(state, assign=True)

    def parameter_count(self):
        return sum(each.numel() for each in self.network.parameters() if each.requires_grad)

    def loss(self, batch):
        if hasattr(self.module, "loss_of_batch"):
            return self.module.loss_of_batch(self.network, batch)
        return self.module.loss(self.network(batch["image"]), batch, self.recipe["loss"])
