"""Small ViTPoses as transformers saves and runs them, with the formula's weights.

Run this to rewrite vitpose.json.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from golden import describe, describe_gradient, formula_weight, noise
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import (
    Dinov2Config,
    Dinov2Model,
    VitPoseBackboneConfig,
    VitPoseConfig,
    VitPoseForPoseEstimation,
    VitPoseImageProcessor,
)
from transformers.models.vitpose.modeling_vitpose import VitPoseClassicDecoder

PAIRS = ["Eye", "Ear", "Shoulder", "Elbow", "Wrist", "Hip", "Knee", "Ankle"]
JOINTS = ["Nose", *(f"{side}_{pair}" for pair in PAIRS for side in "LR")]
# A tall one, and a wide one whose crop passes three edges of the picture.
BOXES = [[30.25, 8.5, 21.0, 55.5], [50.0, 20.0, 48.5, 30.0]]
# With every map well above 0, each peak has a slope for DARK to follow.
OFFSETS = {"head.conv.bias": 4}


def vitpose_config(simple, **trunk):
    return VitPoseConfig(
        backbone_config=VitPoseBackboneConfig(out_indices=[trunk["num_hidden_layers"]], **trunk),
        use_simple_decoder=simple,
        id2label=dict(enumerate(JOINTS)),
    )


@torch.no_grad()
def find_poses(network, processor, picture, boxes):
    """The crops, their maps, and [boxes, joints, 3]: x, y and the score."""
    crops = processor(images=picture, boxes=[boxes], return_tensors="pt")["pixel_values"]
    outputs = network(crops, dataset_index=torch.zeros(len(boxes), dtype=torch.long))
    (poses,) = processor.post_process_pose_estimation(outputs, boxes=[boxes])
    joints = [torch.cat([pose["keypoints"], pose["scores"][:, None]], 1) for pose in poses]
    return crops, outputs.heatmaps, torch.stack(joints)


def fill_folder(folder):
    """Gives its tensors the formula's values, and returns them."""
    tensors = {
        name: (formula_weight(name, tensor.shape) + OFFSETS.get(name, 0)).float()
        for name, tensor in load_file(folder / "model.safetensors").items()
        if tensor.is_floating_point()
    }
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return tensors


def folder_figures(simple, **trunk):
    shape = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3}
    config = vitpose_config(simple, image_size=[64, 48], **shape, **trunk)
    processor = VitPoseImageProcessor(size={"height": 64, "width": 48})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        VitPoseForPoseEstimation(config).save_pretrained(folder)
        processor.save_pretrained(folder)
        tensors = fill_folder(folder)
        network = VitPoseForPoseEstimation.from_pretrained(folder).eval()
        documents = {path.name: json.loads(path.read_text()) for path in folder.glob("*.json")}
    pixels = (127.5 * noise("picture", [3, 75, 101]) + 127.5).byte()
    picture = Image.fromarray(np.ascontiguousarray(pixels.permute(1, 2, 0).numpy()))
    crops, maps, joints = find_poses(network, processor, picture, BOXES)
    return {
        "documents": dict(sorted(documents.items())),
        "state": {name: list(tensor.shape) for name, tensor in tensors.items()},
        "offsets": OFFSETS,
        "boxes": BOXES,
        "prepared": describe([crops]),
        "maps": describe([maps]),
        "joints": [round(value, 5) for value in joints.flatten().tolist()],
    }


def dinov2_figures():
    """A training pass of DINOv2's trunk under the classic decoder."""
    shape = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3}
    with tempfile.TemporaryDirectory() as scratch:
        config = Dinov2Config(image_size=48, patch_size=16, use_mask_token=False, **shape)
        Dinov2Model(config).save_pretrained(scratch)
        file = Path(scratch, "model.safetensors")
        state = {
            f"backbone.{name}": formula_weight(f"backbone.{name}", tensor.shape).float()
            for name, tensor in load_file(file).items()
        }
        bare = {name.removeprefix("backbone."): tensor for name, tensor in state.items()}
        save_file(bare, file, {"format": "pt"})
        trunk = Dinov2Model.from_pretrained(scratch).double().train()
        head = VitPoseClassicDecoder(vitpose_config(False, **shape)).double().train()
        for name, tensor in head.state_dict().items():
            if tensor.is_floating_point():
                tensor.copy_(formula_weight(f"head.{name}", tensor.shape).float())
                state[f"head.{name}"] = tensor
        tokens = trunk(noise("input", [2, 3, 48, 48])).last_hidden_state[:, 1:]
        maps = head(tokens.transpose(1, 2).unflatten(2, (3, 3)))
        (maps * noise("maps", maps.shape)).sum().backward()
        # Saving gives the gradients the names of files.
        for parameter in trunk.parameters():
            parameter.data = parameter.grad
        trunk.save_pretrained(scratch)
        gradients = {f"backbone.{name}": value for name, value in load_file(file).items()}
    gradients |= {f"head.{name}": value.grad for name, value in head.named_parameters()}
    return {
        "state": {name: list(tensor.shape) for name, tensor in state.items()},
        "offsets": {},
        "maps": describe([maps]),
        "gradients": {
            name: [float(f"{figure:.7g}") for figure in describe_gradient(name, gradient)]
            for name, gradient in gradients.items()
        },
    }


if __name__ == "__main__":
    figures = {
        "simple": folder_figures(True),
        "experts": folder_figures(False, num_experts=3, part_features=8),
        "dinov2": dinov2_figures(),
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(figures) + "\n")
