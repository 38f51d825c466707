"""The PyTorch optimizer beside geoopt and PyTorch's parametrization, on the example's RNN.

    python benchmarks/orthogonal_rnn.py [accuracy] [drift]

It needs the `peers` extra.
"""

import runpy
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import geoopt
import torch
from speed.timing import show_table
from torch import nn
from torch.nn.utils import parametrizations, parametrize
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CosineAnnealingLR

from pymanopt_stochastic.torch import AdaptiveSGD

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "orthogonal_rnn.py"))
STEPS, BATCH_SIZE = EXAMPLE["STEPS"], EXAMPLE["BATCH_SIZE"]
SEEDS = range(3)
#: Each method has its own unit: radians, the length of the whole step, and that of one entry.
RATES = {
    "AdaptiveSGD": (0.003, 0.01, 0.03, 0.1),
    "geoopt, QR": (0.01, 0.03, 0.1, 0.3, 1, 3),
    "parametrization": (0.0003, 0.001, 0.003, 0.01),
}
#: Keeps a layer's weight orthonormal at a rate, and returns the optimizer for it.
Method = Callable[[nn.Linear, float], Optimizer]


def ours(layer: nn.Linear, rate: float) -> Optimizer:
    return AdaptiveSGD([layer.weight], rate)


def geoopt_adam(layer: nn.Linear, rate: float) -> Optimizer:
    layer.weight = geoopt.ManifoldParameter(layer.weight.data, geoopt.Stiefel(canonical=False))
    return geoopt.optim.RiemannianAdam([layer.weight], rate)


def parametrized_adam(layer: nn.Linear, rate: float) -> Optimizer:
    parametrizations.orthogonal(layer)
    return torch.optim.Adam(layer.parameters(), rate)


METHODS: dict[str, Method] = {
    "AdaptiveSGD": ours,
    "geoopt, QR": geoopt_adam,
    "parametrization": parametrized_adam,
}


def held_out_accuracy(method: Method, rate: float, seed: int) -> float:
    """After the example's training."""
    torch.manual_seed(seed)
    model = EXAMPLE["Reader"]()
    images, test_images, labels, test_labels = EXAMPLE["digits"](seed)
    optimizers = [method(model.recurrence, rate), torch.optim.AdamW(model.free_parameters(), 0.01)]
    schedulers = [CosineAnnealingLR(optimizer, STEPS) for optimizer in optimizers]
    for rows in torch.randint(len(images), (STEPS, BATCH_SIZE)):
        model.zero_grad()
        with parametrize.cached():  # Else a parametrized weight is built anew for every pixel.
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
        for stepper in optimizers + schedulers:
            stepper.step()
    return 100 * (model(test_images).argmax(1) == test_labels).float().mean().item()


def accuracy() -> None:
    for name, method in METHODS.items():
        rows = []
        for rate in RATES[name]:
            scores = {f"seed {seed}": held_out_accuracy(method, rate, seed) for seed in SEEDS}
            rows.append({"lr": rate, "mean": statistics.mean(scores.values())} | scores)
        show_table(f"Test accuracy: {name}", rows)


def drift(steps: int = 100_000) -> None:
    weight, errors = nn.init.orthogonal_(torch.empty(64, 64)), torch.empty(steps)
    optimizer, identity = AdaptiveSGD([weight]), torch.eye(64)
    for step in range(steps):
        weight.grad = torch.randn_like(weight)
        optimizer.step()
        errors[step] = (weight.double().T @ weight.double() - identity).abs().max()
    print(f"\nThe largest entry of WᵀW - I at any of {steps:,} float32 steps: {errors.max():.1e}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {part.__name__: part for part in (accuracy, drift)}
    for name in sys.argv[1:] or parts:
        torch.manual_seed(0)
        parts[name]()
