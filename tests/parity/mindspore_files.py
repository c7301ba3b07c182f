"""Writes mindspore_files/ with MindSpore itself (2.10). It needs mindspore and numpy."""

from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore.train import serialization

FOLDER = Path(__file__).with_suffix("")
STEM = "network.feature_extractor.module."


def counting(*shape, dtype=ms.float32):
    return ms.Tensor(np.arange(np.prod(shape), dtype=np.float32).reshape(shape) / 4).astype(dtype)


def save(name, tensors, **options):
    entries = [{"name": key, "data": value} for key, value in tensors.items()]
    ms.save_checkpoint(entries, str(FOLDER / name), **options)
    (FOLDER / name).chmod(0o644)


# The names are those of a checkpoint of the original ssd_resnet34's training.
TRAINING = {
    STEM + "conv1.weight": counting(2, 3, 1, 2),
    STEM + "bn1.gamma": counting(2),
    STEM + "bn1.beta": counting(3, dtype=ms.float16),
    STEM + "bn1.moving_mean": counting(4, dtype=ms.float64),
    STEM + "bn1.moving_variance": counting(5, dtype=ms.bfloat16),
    "network.multi_box.multi_loc_layers.0.0.weight": counting(1, 4, 3, 3),
    "moments." + STEM + "bn1.gamma": counting(2),
    "global_step": ms.Tensor([7], ms.int32),
    "momentum": ms.Tensor(0.9, ms.float32),
    "learning_rate": counting(3),
}

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    save("training.ckpt", TRAINING, append_dict={"note": "text", "epoch_num": 3, "done": True})
    save("checksum.ckpt", TRAINING, crc_check=True)
    for mode in ("AES-GCM", "AES-CBC"):
        save(f"{mode.lower()}.ckpt", TRAINING, enc_key=b"0123456789abcdef", enc_mode=mode)
    serialization.SLICE_SIZE = 1  # In KiB; a tensor is otherwise cut only above 512 MiB.
    save("sliced.ckpt", {"long": counting(3, 200), "after": counting(2)})
