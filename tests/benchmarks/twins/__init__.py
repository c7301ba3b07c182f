"""PyTorch versions of the bundled networks and losses, with the plugins' tensor names.

Each module has `network(recipe, description)` and `loss(outputs, batch, options)`.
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
        return sum(parameter.numel() for parameter in self.network.parameters())

    def loss(self, batch):
        return self.module.loss(self.network(batch["image"]), batch, self.recipe["loss"])
