"""The PyTorch optimizer beside geoopt and PyTorch's parametrization, on the example's RNN.

    python benchmarks/orthogonal_rnn.py [accuracy] [time] [drift]

It needs the `peers` extra.
"""

import runpy
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import geoopt
import torch
from speed.timing import seconds, show_table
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
SHAPES = (64, 64), (256, 256), (512, 512), (128, 16), (512, 64)
#: Keeps a layer's weight orthonormal at a rate, and returns the optimizer for it.
Method = Callable[[nn.Linear, float], Optimizer]


def ours(layer: nn.Linear, rate: float) -> Optimizer:
    return AdaptiveSGD([layer.weight], rate)


def geoopt_adam(layer: nn.Linear, rate: float, canonical: bool = False) -> Optimizer:
    layer.weight = geoopt.ManifoldParameter(layer.weight.data, geoopt.Stiefel(canonical=canonical))
    return geoopt.optim.RiemannianAdam([layer.weight], rate)


def parametrized_adam(layer: nn.Linear, rate: float, by: str | None = None) -> Optimizer:
    parametrizations.orthogonal(layer, orthogonal_map=by)
    return torch.optim.Adam(layer.parameters(), rate)


METHODS: dict[str, Method] = {
    "AdaptiveSGD": ours,
    "geoopt, QR": geoopt_adam,
    "parametrization": parametrized_adam,
}
VARIANTS: dict[str, Method] = {
    "geoopt, Cayley": partial(geoopt_adam, canonical=True),
    "parametrization, Cayley": partial(parametrized_adam, by="cayley"),
}


def training(model: nn.Module, method: Method, rate: float, seed: int) -> Iterator[None]:
    """The example's training, which yields after each step."""
    images, _, labels, _ = EXAMPLE["digits"](seed)
    optimizers = [method(model.recurrence, rate), torch.optim.AdamW(model.free_parameters(), 0.01)]
    schedulers = [CosineAnnealingLR(optimizer, STEPS) for optimizer in optimizers]
    for rows in torch.randint(len(images), (STEPS, BATCH_SIZE)):
        model.zero_grad()
        with parametrize.cached():  # Else a parametrized weight is built anew for every pixel.
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
        for stepper in optimizers + schedulers:
            stepper.step()
        yield


def held_out_accuracy(method: Method, rate: float, seed: int) -> float:
    torch.manual_seed(seed)
    model = EXAMPLE["Reader"]()
    list(training(model, method, rate, seed))
    _, images, _, labels = EXAMPLE["digits"](seed)
    return 100 * (model(images).argmax(1) == labels).float().mean().item()


def accuracy() -> None:
    for name, method in METHODS.items():
        rows = []
        for rate in RATES[name]:
            scores = {f"seed {seed}": held_out_accuracy(method, rate, seed) for seed in SEEDS}
            rows.append({"lr": rate, "mean": statistics.mean(scores.values())} | scores)
        show_table(f"Test accuracy: {name}", rows)


def lone_weight(shape: tuple[int, int], method: Method) -> Iterator[None]:
    """Steps on a linear loss, so that nearly all the work is that of staying orthonormal."""
    layer, slopes = nn.Linear(*shape[::-1], bias=False), torch.randn(13, *shape)
    nn.init.orthogonal_(layer.weight)
    optimizer = method(layer, 0.01)
    for step in range(sys.maxsize):
        optimizer.zero_grad()
        layer.weight.backward(slopes[step % len(slopes)])
        optimizer.step()
        yield


def race(runs: dict[str, Iterator[None]], rounds: int) -> dict[str, float]:
    """Milliseconds a step. The runs take turns of 64 steps, so ours pays for its refreshes."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(1 + rounds):
        for name, run in runs.items():
            times[name].append(seconds(lambda run=run: [next(run) for _ in range(64)]))
    return {name: 1000 * statistics.median(turns[1:]) / 64 for name, turns in times.items()}


def time() -> None:
    methods = METHODS | VARIANTS
    runs = {name: training(EXAMPLE["Reader"](), m, 0.01, 0) for name, m in methods.items()}
    rows = [{"step": "The whole RNN"} | race(runs, rounds=5)]
    for shape in SHAPES:
        runs = {name: lone_weight(shape, method) for name, method in methods.items()}
        rounds = 5 if shape[0] * shape[1] < 10_000 else 1
        rows.append({"step": "{} by {} alone".format(*shape)} | race(runs, rounds))
    show_table("Milliseconds a step, in float32 on one thread", rows)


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
    parts = {part.__name__: part for part in (accuracy, time, drift)}
    for name in sys.argv[1:] or parts:
        torch.manual_seed(0)
        parts[name]()
