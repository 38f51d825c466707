"""One of two gloo processes: `python two_processes.py FOLDER RANK`. Each has half of a batch."""

import sys
from pathlib import Path

import torch
import torch.distributed as distributed
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.fsdp import fully_shard

from pymanopt_stochastic.torch import AdaptiveSGD, project_

CONSTRAINTS = "orthonormal", "orthonormal", "unit-norm"


def build(wrap=lambda model: model):
    """Five rows do not split evenly, and the last weight leaves one process without any."""
    torch.manual_seed(0)
    layers = nn.Linear(6, 5), nn.Linear(5, 8), nn.Linear(8, 1)
    model = wrap(nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2]).double())
    groups = [
        {"params": project_(layer.weight, constraint), "constraint": constraint}
        for layer, constraint in zip(layers, CONSTRAINTS, strict=True)
    ]
    biases = {"params": [layer.bias for layer in layers], "constraint": None}
    return model, AdaptiveSGD([*groups, biases])


def train(model, optimizer, steps, share=slice(None)):
    for step in steps:
        generator = torch.Generator().manual_seed(step)
        rows = torch.randn(32, 6, dtype=torch.float64, generator=generator)[share]
        (model(rows) - rows[:, :1].sin()).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def main(folder, rank):
    def save(name, model):
        weights = [getattr(weight, "full_tensor", weight.detach)() for weight in model.parameters()]
        torch.save(weights, folder / f"{name}-{rank}.pt")

    def state(model, optimizer):
        return dict(zip("mo", get_state_dict(model, optimizer), strict=True))

    store, share = (folder / "store").as_uri(), slice(rank, None, 2)
    distributed.init_process_group("gloo", store, rank=rank, world_size=2)
    mesh = distributed.device_mesh.init_device_mesh("cpu", (2,))

    model, optimizer = build(nn.parallel.DistributedDataParallel)
    train(model, optimizer, range(12), share)
    save("ddp", model)

    model, optimizer = build(lambda model: fully_shard(model, mesh=mesh))
    train(model, optimizer, range(5), share)
    checkpoint.save(state(model, optimizer), checkpoint_id=folder / "checkpoint")
    train(model, optimizer, range(5, 12), share)
    save("fsdp", model)

    model, optimizer = build(lambda model: fully_shard(model, mesh=mesh))
    checkpoint.load(loaded := state(model, optimizer), checkpoint_id=folder / "checkpoint")
    set_state_dict(model, optimizer, model_state_dict=loaded["m"], optim_state_dict=loaded["o"])
    train(model, optimizer, range(5, 12), share)
    save("resumed", model)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
