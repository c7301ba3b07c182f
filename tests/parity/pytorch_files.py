"""Writes pytorch_files/: small files from the real torch.save and numpy.save. Needs both."""

import argparse
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).with_suffix("")


def state_dict(prefix=""):
    """Views of every kind on one storage, and each common type."""
    base = torch.arange(12.0).reshape(3, 4)
    tensors = {
        "whole": base,
        "transposed": base.t(),
        "sliced": base[1:, ::2],
        "expanded": base[0, 1].expand(2),
        "half": torch.tensor([1.5, -2]).half(),
        "bfloat": torch.tensor([1.5, -2]).bfloat16(),
        "count": torch.tensor(2**40),
        "empty": torch.zeros(0, 3),
        "parameter": torch.nn.Parameter(torch.tensor([7.0], dtype=torch.float64)),
    }
    state = OrderedDict((prefix + name, tensor) for name, tensor in tensors.items())
    state._metadata = OrderedDict({"": {"version": 1}})
    return state


def training_checkpoint(key):
    weight = torch.nn.Parameter(torch.ones(2))
    optimizer = torch.optim.Adam([weight])
    weight.sum().backward()
    optimizer.step()
    return {
        "epoch": -3,
        "optimizer": optimizer.state_dict(),
        key: state_dict("module."),
        "score": np.float64(0.5),
        "seed": 2**70,
    }


def solved_tiny():
    """For the tests' model `tiny`: weights that give 2a - 3b + 1, beside a layer that it lacks."""
    body = torch.nn.ModuleDict({"first": torch.nn.Linear(2, 8), "norm": torch.nn.BatchNorm1d(8)})
    layers = {"body": body, "last": torch.nn.Linear(8, 1), "fc": torch.nn.Linear(1, 1)}
    network = torch.nn.ModuleDict(layers).requires_grad_(False)
    body.first.weight[:] = torch.tensor([2.0, -3.0])
    body.first.bias[:] = 6
    network.last.weight[:] = 1 / 8
    network.last.bias[:] = -5
    return torch.nn.DataParallel(network).state_dict()


def save(name, contents, **options):
    torch.save(contents, FOLDER / f"zip_{name}", **options)
    torch.save(contents, FOLDER / f"legacy_{name}", _use_new_zipfile_serialization=False, **options)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    save("bare.pth", state_dict())
    save("protocol4_é.pt", {"model": state_dict()}, pickle_protocol=4)
    save("tiny.pth", solved_tiny())
    # The older format would copy the class's source code into the file.
    torch.save(torch.nn.Linear(1, 1), FOLDER / "module.pt")
    save("arguments.pt", {"model": state_dict(), "args": argparse.Namespace(lr=1)})
    save("other_key.pt", {"generator": state_dict(), "epoch": 1})
    save("weight.pth", training_checkpoint("weight"))
    # All that a GPU changes in a file is this tag on each storage.
    torch.serialization.register_package(0, lambda _: "cuda:0", lambda *_: None)
    save("cuda.pth.tar", training_checkpoint("state_dict"))

    array = np.arange(6).reshape(2, 3)
    np.save(FOLDER / "plain.npy", array.astype("<f4"))
    np.save(FOLDER / "fortran_big_endian.npy", np.asfortranarray(array.astype(">i2")))
    np.save(FOLDER / "objects.npy", array.astype(object))
