"""The PyTorch optimizer beside geoopt's RiemannianAdam: the time of a step, and five losses.

    python benchmarks/beside_geoopt.py [steps] [losses]

It needs the `peers` extra.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial

import geoopt
import numpy as np
import torch
from speed.timing import THREAD_COUNTS, seconds, show_table
from torch import Tensor
from torch.optim import Optimizer
from torch_tasks import TASKS, Task, noisy_procrustes

from pymanopt_stochastic._manifolds.momentum import WINDOW, interval
from pymanopt_stochastic.torch import AdaptiveSGD, project_

SEEDS, DEFAULT_RATE = range(3), 0.03
GEOOPT_RATES = 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10
#: How many weights, their shape, and how many refreshes of our axes the timed steps span.
SIZES = (256, (16, 16), 2), (1, (256, 16, 16), 20), (48, (768, 8), 1), (1, (1024, 1024), 1)
TURN = 8


class Unitary(geoopt.EuclideanStiefel):
    """geoopt's Stiefel manifold is real. This one's points hold a complex matrix, as pairs."""

    ndim = 3

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        x, u = torch.view_as_complex(x), torch.view_as_complex(u.contiguous())
        return torch.view_as_real(u - x @ (x.mH @ u + u.mH @ x) / 2)

    egrad2rgrad = proju

    def inner(self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim=False) -> Tensor:
        return (u * (u if v is None else v)).sum([-3, -2, -1], keepdim=keepdim)

    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        basis, upper = torch.linalg.qr(torch.view_as_complex(x + u))
        return torch.view_as_real(basis * upper.diagonal().sgn())


def _tall_and_real(tensor: Tensor) -> Tensor:
    if tensor.is_complex():
        return torch.view_as_real(tensor)
    return tensor if tensor.shape[-2] >= tensor.shape[-1] else tensor.mT


def ours(weights: list[Tensor], rate: float) -> Optimizer:
    return AdaptiveSGD(weights, rate, constraint="stacked")


def riemannian_adam(weights: list[Tensor], rate: float, canonical: bool = False) -> Optimizer:
    """It steps views of the weights, in the form that it takes."""
    manifold = Unitary() if weights[0].is_complex() else geoopt.Stiefel(canonical=canonical)
    views = [geoopt.ManifoldParameter(_tall_and_real(w.data), manifold) for w in weights]
    optimizer = geoopt.optim.RiemannianAdam(views, rate)

    def share_gradients(*_: object) -> None:
        for view, weight in zip(views, weights, strict=True):
            view.grad = _tall_and_real(weight.grad.resolve_conj())

    optimizer.register_step_pre_hook(share_gradients)
    return optimizer


def turn(
    method: Callable[..., Optimizer], count: int, shape: tuple[int, ...]
) -> Callable[[], None]:
    """A few steps, on a run that is past the frequent refreshes of its start."""
    weights = [project_(torch.randn(shape), "stacked") for _ in range(count)]
    gradients, optimizer = torch.randn(TURN, count, *shape), method(weights, 0.01)

    def run() -> None:
        for of_all in gradients:
            for weight, gradient in zip(weights, of_all, strict=True):
                weight.grad = gradient
            optimizer.step()

    for _ in range(WINDOW // TURN if method is ours else 1):
        run()
    return run


def steps() -> None:
    """The optimizers take short turns, so that the machine's changes of pace fall on all alike."""
    methods = {"AdaptiveSGD": ours, "geoopt, QR": riemannian_adam}
    methods["geoopt, Cayley"], rows = partial(riemannian_adam, canonical=True), []
    for count, shape, refreshes in SIZES:
        turns, means = [turn(method, count, shape) for method in methods.values()], []
        for threads in THREAD_COUNTS:
            torch.set_num_threads(threads)
            rounds = range(refreshes * interval(shape[-1]) // TURN)
            means.append(np.mean([list(map(seconds, turns)) for _ in rounds], axis=0))
        own, *peers = best = 1000 / TURN * np.min(means, axis=0)
        row = {"weights": f"{count} of {shape}"} | dict(zip(methods, best, strict=True))
        rows.append(row | {"times faster": min(peers) / own})
    show_table("Mean milliseconds a step in float32, at the better of one thread and all", rows)


def final_loss(make: Callable[[int], Task], method: Callable[..., Optimizer], rate: float) -> float:
    """The mean over the seeds, each of which fixes the start and the batches."""
    losses = []
    for seed in SEEDS:
        torch.manual_seed(seed)
        task = make(seed)
        optimizers = [method(task.weights, rate)]
        optimizers += [torch.optim.AdamW(task.free, 0.01)] if task.free else []
        decays = [torch.optim.lr_scheduler.CosineAnnealingLR(o, task.steps) for o in optimizers]
        for _ in range(task.steps):
            for weight in task.weights + task.free:
                weight.grad = None
            task.batch_loss().backward()
            for stepper in optimizers + decays:
                stepper.step()
        losses.append(task.final_loss().item())
    return statistics.mean(losses)


def losses() -> None:
    torch.set_num_threads(1)
    tasks = {task.__name__: task for task in TASKS}
    tasks |= {f"the same, noise {n}": partial(noisy_procrustes, noise=n) for n in (0.1, 1)}
    rows = []
    for name, task in tasks.items():
        own = final_loss(task, ours, DEFAULT_RATE)
        best, rate = min((final_loss(task, riemannian_adam, rate), rate) for rate in GEOOPT_RATES)
        peer = {"geoopt": best, "at lr": rate, "ratio": own / best}
        rows.append({"task": name, "AdaptiveSGD": own} | peer)
    show_table("The final loss at our default rate, and at geoopt's oracle rate", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, losses)}
    for name in sys.argv[1:] or parts:
        torch.manual_seed(0)
        parts[name]()
