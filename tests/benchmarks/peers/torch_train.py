"""Trains a twin on one batch. Usage: FOLDER THREADS eager|channels-last|compile"""

import sys
from pathlib import Path

import torch
from peers.serve import serve
from safetensors.torch import load_file
from twins import Twin

NORMS = (torch.nn.BatchNorm2d, torch.nn.BatchNorm3d, torch.nn.LayerNorm)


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


def main(folder, threads, mode):
    torch.set_num_threads(int(threads))
    twin = Twin(Path(folder, "weights.safetensors"))
    batch = load_file(Path(folder, "batch.safetensors"))
    if mode != "eager":
        layout = torch.channels_last if batch["image"].dim() == 4 else torch.channels_last_3d
        twin.network.to(memory_format=layout)
        batch["image"] = batch["image"].to(memory_format=layout)
    optimizer = make_optimizer(twin, fused=mode != "eager")
    loss_of = torch.compile(twin.loss) if mode == "compile" else twin.loss
    clip = twin.recipe["train"]

    def step():
        loss = loss_of(batch)
        loss.backward()
        if clip["clip_value"]:
            torch.nn.utils.clip_grad_value_(twin.network.parameters(), clip["clip_value"])
        if clip["clip_norm"]:
            torch.nn.utils.clip_grad_norm_(twin.network.parameters(), clip["clip_norm"])
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    serve({"parameters": twin.parameter_count()}, step, lambda loss: [loss])


if __name__ == "__main__":
    main(*sys.argv[1:])
