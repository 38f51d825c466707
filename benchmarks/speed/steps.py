"""The time of one step, beside the peers' and against the size of the vocabulary."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from corpus import zipf_rows
from pymanopt.manifolds import Euclidean, Product, Stiefel
from timing import at_best_thread_count, peak_bytes, show_table

from pymanopt_stochastic import AdaptiveSGD, Progress, ProjectionProblem, StochasticGradientDescent
from pymanopt_stochastic._sparse.factored_point import FactoredPoint
from pymanopt_stochastic._sparse.rows import SparseRows
from pymanopt_stochastic._stochastic.adaptive import AdaptiveRule

WIDTH, RATE, DOCUMENTS = 100, 0.05, 2000
CASES = [(2_000, 4, 20_000), (200_000, 4, 20_000), (200_000, 256, 1_000)]
VOCABULARIES = [2_000, 20_000, 200_000, 1_000_000]


class Timing(NamedTuple):
    """Seconds for each step, and the part of that spent on folds."""

    whole: float
    folds: float


def pca(words: int) -> ProjectionProblem:
    return ProjectionProblem(
        Stiefel(words, WIDTH),
        lambda y: -np.sum(y**2) / len(y),
        zipf_rows(DOCUMENTS, words),
        loss_gradient=lambda y: -2 / len(y) * y,
    )


def regression(words: int) -> ProjectionProblem:
    """Least squares on 20 targets, through a head."""
    rows = zipf_rows(DOCUMENTS, words)

    def slopes(y: np.ndarray, head: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
        residuals = (y @ head - targets) * (2 / targets.size)
        return [residuals @ head.T, y.T @ residuals]

    return ProjectionProblem(
        Product([Stiefel(words, WIDTH), Euclidean(WIDTH, 20)]),
        lambda y, head, targets: np.mean((y @ head - targets) ** 2),
        (rows, rows @ np.random.default_rng(0).standard_normal((words, 20))),
        loss_gradient=slopes,
    )


def ours(
    problem: ProjectionProblem,
    rows: int,
    steps: int,
    retraction: str = "cayley",
    kind: Any = StochasticGradientDescent,
) -> Timing:
    """From the first step's end to the last one's, so the loop and its monitoring are included.

    The plain step has a constant rate, and the adaptive one its automatic schedule.
    """
    marks, folds, fold = [], [], FactoredPoint.refactorise

    def mark(progress: Progress) -> None:
        if progress.iteration in (1, steps + 1):
            marks.append(time.perf_counter())

    def timed_fold(self: FactoredPoint, **options: bool) -> Any:
        began, correction = time.perf_counter(), fold(self, **options)
        folds.append(time.perf_counter() - began)
        return correction

    optimizer = kind(
        "auto" if kind is AdaptiveSGD else RATE,
        callback=mark,
        retraction=retraction,
        batch_size=rows,
        max_iterations=steps + 1,
        seed=0,
        verbosity=0,
    )
    with mock.patch.object(FactoredPoint, "refactorise", timed_fold):
        optimizer.run(problem)
    return Timing((marks[1] - marks[0]) / steps, sum(folds) / steps)


def peer_steps(words: int, rows: int) -> dict[str, Callable[[], object]]:
    """Each is handed its Euclidean gradient for free."""
    import geoopt
    import torch

    manifold, batch = Stiefel(words, WIDTH), zipf_rows(rows, words)
    point = manifold.random_point()
    gradient = batch.T @ (-2 / rows * (batch @ point))
    parameter = geoopt.ManifoldParameter(torch.tensor(point), geoopt.EuclideanStiefel())
    optimizer, tensor = geoopt.optim.RiemannianSGD([parameter], lr=RATE), torch.tensor(gradient)

    def geoopt_step() -> None:
        parameter.grad = tensor
        optimizer.step()

    def dense_cayley() -> np.ndarray:
        skew = RATE / 2 * (gradient @ point.T - point @ gradient.T)
        return np.linalg.solve(np.eye(words) + skew, point - skew @ point)

    peers = {
        "Pymanopt": lambda: manifold.retraction(
            point, -RATE * manifold.projection(point, gradient)
        ),
        "geoopt": geoopt_step,
    }
    return {**peers, "dense Cayley": dense_cayley} if words <= 2000 else peers


def operations(retraction: str, rows: int, entries: float) -> float:
    """The floating-point operations of a step without its folds, to leading order."""
    low_rank = retraction != "qr" and 3 * rows <= WIDTH
    q, k = WIDTH, 2 * rows if low_rank else WIDTH
    sparse = 4 * entries * q + 4 * entries * k  # BU and U += ..., then BBᵀC.
    factors = {"cayley": 6, "qr": 7.3, "polar": 17}[retraction] * k**3 + 4 * rows * k**2
    square = 8 * k * q**2 + 8 * q * k**2 if low_rank else 4 * q**3 + 4 * rows * q**2
    return sparse + 2 * rows * q**2 + factors + square


def adaptive_operations(rows: int, entries: float) -> float:
    """The rule adds its moments, three products with its factor, and eleven of small matrices."""
    return operations("cayley", rows, entries) + 6 * rows * WIDTH**2 + 24 * WIDTH**3


def blas_rate() -> float:
    """Operations a second in a large matrix product, on one thread."""
    matrix = np.random.default_rng(0).random((1000, 1000))
    return 2e9 / at_best_thread_count(lambda: matrix @ matrix, counts=[1])


def step() -> None:
    rate, times, ratios, arithmetic = blas_rate(), [], [], []
    ours(pca(2_000), 4, 1000)  # Compiles the kernels.
    for words, rows, steps in CASES:
        peers = {name: at_best_thread_count(f) for name, f in peer_steps(words, rows).items()}
        mine = {
            name: ours(pca(words), rows, steps, name).whole for name in ("cayley", "qr", "polar")
        }
        case, entries = {"words": words, "rows": rows}, zipf_rows(500, words).nnz / 500 * rows
        times.append(case | {name: 1e3 * value for name, value in (mine | peers).items()})
        ratios.append(case | {name: value / mine["cayley"] for name, value in peers.items()})
        arithmetic.append(
            case | {name: t * rate / operations(name, rows, entries) for name, t in mine.items()}
        )
    show_table("Milliseconds for a step", times)
    show_table("How many times faster our Cayley step is", ratios)
    show_table(f"Our steps over their arithmetic at {rate / 1e9:.0f} GFLOP/s", arithmetic)


def adaptive() -> None:
    words, rows, steps = CASES[-1]
    ours(pca(2_000), 4, 1000, kind=AdaptiveSGD)
    table = []
    arithmetic = adaptive_operations(rows, zipf_rows(500, words).nnz / 500 * rows) / blas_rate()
    for problem in (pca, regression):
        for kind in (StochasticGradientDescent, AdaptiveSGD):
            run = partial(ours, problem(words), rows, kind=kind)
            whole, folds = run(steps)
            row = {"problem": problem.__name__, "optimizer": kind.__name__, "ms": 1e3 * whole}
            table.append(
                row | {"folds": 1e3 * folds, "peak, MB": peak_bytes(partial(run, 30)) / 1e6}
            )
        table[-1]["over plain"] = table[-1]["ms"] / table[-2]["ms"]
        table[-1]["arithmetic, ms"] = 1e3 * arithmetic
        table[-1]["over that"] = whole / arithmetic
    show_table(f"A step of {rows} rows at {words:,} words", table)


def profile() -> None:
    """Where the adaptive step's time goes. The parts are timed on the caller's thread."""
    (words, rows, steps), spent = CASES[-1], Counter()
    parts = {
        "folds": (FactoredPoint, "refactorise"),
        "sorting the batch by word": (SparseRows, "__init__"),
        "B U": (SparseRows, "times"),
        "B Bᵀ C": (SparseRows, "gram_times"),
        "U += Bᵀ ...": (SparseRows, "add_transposed"),
        "the rule's small matrices": (AdaptiveRule, "scaling"),
        "R and its inverse": (FactoredPoint, "_advanced"),
    }

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            began, result = time.perf_counter(), function(*arguments, **options)
            spent[name] += time.perf_counter() - began
            return result

        return call

    ours(pca(2_000), 4, 1000, kind=AdaptiveSGD)
    with ExitStack() as stack:
        for name, (owner, method) in parts.items():
            stack.enter_context(mock.patch.object(owner, method, timed(name, vars(owner)[method])))
        whole = ours(pca(words), rows, steps, kind=AdaptiveSGD).whole * steps
    spent["all else"] = whole - spent.total()
    show_table("An adaptive step", [{"part": n, "ms": 1e3 * s / steps} for n, s in spent.items()])


def vocabulary(plot: Path) -> None:
    import matplotlib.pyplot as plt

    ours(pca(2_000), 4, 1000)
    table = []
    for words in VOCABULARIES:
        whole, folds = ours(pca(words), 4, 20_000)
        table.append(
            {"words": words, "with folds": 1e3 * whole, "folds apart": 1e3 * (whole - folds)}
        )
        if words <= 200_000:
            table[-1] |= {n: 1e3 * at_best_thread_count(f) for n, f in peer_steps(words, 4).items()}
    show_table("Milliseconds for a 4-row step", table)

    _, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
    for name in ("Pymanopt", "geoopt", "with folds", "folds apart"):
        line = np.array([(row["words"], row[name]) for row in table if name in row])
        ax.loglog(*line.T, "o-", label=f"ours, {name}" if "folds" in name else name)
    ax.set(xlabel="words in the vocabulary", ylabel="milliseconds for a 4-row step")
    ax.legend()
    ax.grid(alpha=0.3)
    plot.parent.mkdir(parents=True, exist_ok=True)
    ax.figure.savefig(plot, dpi=110)
