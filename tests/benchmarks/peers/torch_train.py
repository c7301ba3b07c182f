"""Trains a twin on one batch; on a GPU, in bfloat16.

Usage: FOLDER THREADS eager|channels-last|compile|reduce-overhead [DEVICE]
"""

import sys
from pathlib import Path

import torch
from peers.serve import serve
from safetensors.torch import load_file
from twins import Twin

NORMS = (torch.nn.BatchNorm2d, torch.nn.BatchNorm3d, torch.nn.LayerNorm)
COMPILED = {"compile": "default", "reduce-overhead": "reduce-overhead"}


def make_optimizer(twin, fused):
    options = twin.recipe["optimizer"]
    groups = [{"params": []}, {"params": [], "weight_decay": 0}]
    for module in twin.network.modules():
        groups[isinstance(module, NORMS)]["params"] += module.parameters(recurse=False)
    shared = {"lr": twin.progress["lr"], "weight_decay": options["weight_decay"]}
    if options["name"] == "sgd":
        return torch.optim.SGD(groups, momentum=options["momentum"], fused=fused, **shared)
    if options["name"] in ("adam", "adamw"):
        kind = torch.optim.Adam if options["name"] == "adam" else torch.optim.AdamW
        betas = options["beta1"], options["beta2"]
        return kind(groups, betas=betas, eps=options["eps"], fused=fused, **shared)
    if options["name"] == "rmsprop":  # It has no fused form.
        shared |= {"alpha": options["alpha"], "eps": options["eps"]}
        return torch.optim.RMSprop(groups, foreach=fused, **shared)
    raise SystemExit(f"error: the twins have no optimiser '{options['name']}'")


def main(folder, threads, mode, device="cpu"):
    torch.set_num_threads(int(threads))
    twin = Twin(Path(folder, "weights.safetensors"))
    twin.network.to(device)
    batch = load_file(Path(folder, "batch.safetensors"), device)
    torch.backends.cudnn.benchmark = True
    if mode != "eager":
        layout = torch.channels_last if batch["image"].dim() == 4 else torch.channels_last_3d
        twin.network.to(memory_format=layout)
        batch["image"] = batch["image"].to(memory_format=layout)
    optimizer = make_optimizer(twin, fused=None if mode == "eager" else True)
    loss_of = torch.compile(twin.loss, mode=COMPILED[mode]) if mode in COMPILED else twin.loss
    clip = twin.recipe["train"]

    def step():
        with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=device != "cpu"):
            loss = loss_of(batch)
        loss.backward()
        if clip["clip_value"]:
            torch.nn.utils.clip_grad_value_(twin.network.parameters(), clip["clip_value"])
        if clip["clip_norm"]:
            torch.nn.utils.clip_grad_norm_(twin.network.parameters(), clip["clip_norm"])
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    if mode == "reduce-overhead":  # It is ready only once it has compiled, and captured its graphs.
        for _ in range(3):
            step()
    serve({"parameters": twin.parameter_count()}, step, lambda loss: [loss])


if __name__ == "__main__":
    main(*sys.argv[1:])
