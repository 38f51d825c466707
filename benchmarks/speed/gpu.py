"""`solve` with its data on a GPU, beside its own bare calls and Pymanopt's conjugate gradient."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pymanopt
from pymanopt.manifolds import Grassmann
from pymanopt.optimizers import ConjugateGradient
from timing import show_table

from pymanopt_stochastic import StochasticProblem, solve

#: The peer is stopped for free at this distance from the answer, or after so many seconds.
GOALS, PATIENCE = {"float64": 1e-6, "float32": 1e-3}, 15


def pca(point: Any, batch: Any) -> Any:
    return -(batch[0] @ point).square().sum() / len(batch[0])


def robust_pca(point: Any, batch: Any) -> Any:
    rows, squares = batch
    return (squares - (rows @ point).square().sum(1)).log1p().mean()


CASES = {
    "PCA, 1,000,000 by 256, 10 columns": (pca, 1_000_000, 256, 10),
    "Robust PCA, 1,000,000 by 256, 10 columns": (robust_pca, 1_000_000, 256, 10),
    "PCA, 20,000 by 8,192, 64 columns": (pca, 20_000, 8192, 64),
}


def compare() -> None:
    import torch

    if not torch.cuda.is_available():
        print("\nThe part gpu needs a GPU.")
        return
    table = []
    for title, (cost, count, size, columns) in CASES.items():
        generator = torch.Generator("cuda").manual_seed(0)
        rows = torch.randn(count, size, generator=generator, device="cuda")
        rows /= torch.arange(1, size + 1, device="cuda").sqrt()
        start = np.linalg.qr(np.random.default_rng(0).standard_normal((size, columns)))[0]
        answer = None
        for name, goal in GOALS.items():
            typed = rows.to(getattr(torch, name))
            data = typed, typed.square().sum(1)
            result, seconds, calls = _ours(cost, data, start)
            if answer is None:  # An eigensolver's, or ours, which the peer checks by arriving.
                is_pca = cost is pca
                answer = _leading_axes(typed, columns) if is_pca else result.point
            bare = calls * _bare_seconds(cost, data, start)
            peer = _peer_seconds(cost, data, start, lambda x, a=answer, g=goal: _angle(x, a) < g)
            figures = {"verdict": result.stop_reason.name, "radians": _angle(result.point, answer)}
            figures |= {"s": seconds, "calls": calls, "times its bare calls": seconds / bare}
            figures |= {"CG, s": peer, "CG over ours": peer / seconds}
            table.append({"problem": title, "type": name, **figures})
    show_table(f"On {torch.cuda.get_device_name()}", table)


def _angle(point: np.ndarray, answer: np.ndarray) -> float:
    return float(np.linalg.norm(point - answer @ (answer.T @ point)))


def _leading_axes(rows: Any, columns: int) -> np.ndarray:
    import torch

    return torch.linalg.eigh(rows.T @ rows)[1][:, -columns:].cpu().numpy()


def _ours(cost: Callable[..., Any], data: Any, start: np.ndarray) -> tuple[Any, float, int]:
    """The result, its seconds with the building of the problem, and its calls on all the rows."""
    sizes = []

    def counted(point: Any, batch: Any) -> Any:
        sizes.append(len(batch[0]))
        return cost(point, batch)

    def run(max_time: float) -> Any:
        manifold = Grassmann(*start.shape)
        problem = StochasticProblem(manifold, counted, data, backend=pymanopt.function.pytorch)
        return solve(problem, initial_point=start, seed=0, verbosity=0, max_time=max_time)

    run(0.5)  # Loads the kernels.
    sizes.clear()
    began = time.perf_counter()
    result = run(4 * PATIENCE)
    return result, time.perf_counter() - began, sizes.count(len(data[0]))


def _bare_seconds(cost: Callable[..., Any], data: Any, start: np.ndarray) -> float:
    """Of one cost and gradient, with the point already on the GPU."""
    import torch

    point, times = torch.asarray(start).to(data[0]).requires_grad_(), []
    for _ in range(20):
        began = time.perf_counter()
        torch.autograd.grad(cost(point, data), point)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def _peer_seconds(
    cost: Callable[..., Any], data: Any, start: np.ndarray, is_there: Callable[..., bool]
) -> float:
    """Without the time of looking whether it has arrived. Infinite if it does not."""
    manifold, looking = Grassmann(*start.shape), 0.0

    @pymanopt.function.pytorch(manifold)
    def by_hand(point: Any) -> Any:
        nonlocal looking
        began = time.perf_counter()
        if point.requires_grad and is_there(point.detach().numpy()):
            raise StopIteration
        looking += time.perf_counter() - began
        return cost(point.to(data[0]), data).cpu()

    optimizer = ConjugateGradient(max_time=PATIENCE, min_gradient_norm=0, verbosity=0)
    began = time.perf_counter()
    with suppress(StopIteration):
        optimizer.run(pymanopt.Problem(manifold, by_hand), initial_point=start)
        return math.inf
    return time.perf_counter() - began - looking
