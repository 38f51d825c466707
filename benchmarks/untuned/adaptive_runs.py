"""One run of a stochastic optimizer, or of a peer of one. Times are processor seconds."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from case import Case
from pymanopt.manifolds import Euclidean, Product
from pymanopt.optimizers import ConjugateGradient

STEPS, BATCH_SIZE = 3000, 64
CONJUGATE_GRADIENT_SECONDS = 10


class Outcome(NamedTuple):
    error: float
    seconds: float
    rate: float | None = None

    def __str__(self) -> str:
        return f"{self.error:.3g}" + (f" ({self.rate:.0e})" if self.rate else "")


def stochastic(case: Case, seed: int, kind: Any) -> Outcome:
    run = partial(stochastic_end, case, case.problem(), seed, kind)
    run(steps=1)  # Loads the sparse step's compiled kernels.
    return _timed(case, run)


def stochastic_end(case: Case, problem: Any, seed: int, kind: Any, steps: int = STEPS) -> Any:
    """Where one of this package's optimizers ends, at its defaults."""
    optimizer = kind(batch_size=BATCH_SIZE, seed=seed, max_iterations=steps, verbosity=0)
    return optimizer.run(problem, initial_point=case.start).point


def conjugate_gradient(case: Case) -> Outcome:
    problem = case.problem()
    optimizer = ConjugateGradient(max_time=CONJUGATE_GRADIENT_SECONDS, verbosity=0)
    return _timed(case, lambda: optimizer.run(problem, initial_point=case.start).point)


def truncated_svd(case: Case, seed: int) -> Outcome:
    from sklearn.decomposition import TruncatedSVD

    svd = TruncatedSVD(case.start.shape[1], random_state=seed)
    return _timed(case, lambda: svd.fit(case.data).components_.T)


def oracle_geoopt_adam(case: Case, seed: int) -> Outcome:
    return _at_best_rate(case, partial(geoopt_run, case, seed, "RiemannianAdam"), guess=0.1)


def oracle_geoopt_sgd(case: Case, seed: int) -> Outcome:
    gradients = case.split(
        case.euclidean_gradient(*case.split(case.start), next(_batches(case.data, seed)))
    )
    run = partial(geoopt_run, case, seed, "RiemannianSGD", momentum=0.9)
    return _at_best_rate(case, run, guess=0.03 / math.hypot(*map(np.linalg.norm, gradients)))


def geoopt_run(case: Case, seed: int, name: str, rate: float, **options: Any) -> Outcome:
    """A geoopt optimizer with cosine decay, given the same NumPy gradient as the others.

    geoopt has no Grassmann manifold or rotation group, so its Stiefel manifold stands for them.
    """
    import geoopt
    import torch

    torch.set_num_threads(1)
    factors = case.manifold.manifolds if isinstance(case.manifold, Product) else [case.manifold]
    parameters = [
        geoopt.ManifoldParameter(
            torch.tensor(array),
            geoopt.Euclidean() if isinstance(factor, Euclidean) else geoopt.EuclideanStiefel(),
        )
        for factor, array in zip(factors, case.split(case.start), strict=True)
    ]
    arrays = [parameter.detach().numpy() for parameter in parameters]  # Views: steps are in place.
    optimizer = getattr(geoopt.optim, name)(parameters, lr=rate, **options)

    def run() -> Any:
        for step, batch in enumerate(islice(_batches(case.data, seed), STEPS)):
            gradients = case.split(case.euclidean_gradient(*arrays, batch))
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = torch.from_numpy(gradient)
            optimizer.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * step / STEPS)) / 2
            optimizer.step()
        return arrays if isinstance(case.manifold, Product) else arrays[0]

    with np.errstate(all="ignore"):  # Too high a rate overflows, and scores as infinite.
        return _timed(case, run)._replace(rate=rate)


def _at_best_rate(case: Case, run: Callable[[float], Outcome], guess: float) -> Outcome:
    """Walk downhill from a guess by half decades, until neither neighbour is better.

    Runs that do not halve the start's error rank by chance, so among them it looks twice as far.
    """
    best = round(2 * math.log10(guess))
    outcomes, plateau = {best: run(10 ** (best / 2))}, case.score(case.start) / 2
    while True:
        reach = 1 if outcomes[best].error < plateau else 2
        untried = set(range(best - reach, best + reach + 1)) - set(outcomes)
        outcomes |= {power: run(10 ** (power / 2)) for power in sorted(untried)}
        lowest = min(outcomes, key=lambda power: outcomes[power].error)
        if lowest == best:
            return outcomes[best]
        best = lowest


def _batches(data: Any, seed: int) -> Iterator[Any]:
    """Shuffled passes without end, as this package's optimizers take them."""
    rng, queue = np.random.default_rng(seed), np.empty(0, dtype=int)
    count = (data[0] if isinstance(data, tuple) else data).shape[0]
    while True:
        if len(queue) < BATCH_SIZE:
            queue = np.concatenate([queue, rng.permutation(count)])
        rows, queue = queue[:BATCH_SIZE], queue[BATCH_SIZE:]
        yield tuple(part[rows] for part in data) if isinstance(data, tuple) else data[rows]


def _timed(case: Case, solve: Callable[[], Any]) -> Outcome:
    began = time.process_time()
    point = solve()
    seconds = time.process_time() - began
    return Outcome(case.score(point), seconds)
