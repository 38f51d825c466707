"""Several starts, through joblib, and the distinct minima that they reach."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pymanopt_stochastic._exact.result import ExactResult
from pymanopt_stochastic._run.loop import LONG_RUN
from pymanopt_stochastic._run.progress import StopReason
from pymanopt_stochastic._threads import one_thread

#: From a start's number and its generator, to its result. None if there was no time to begin.
Attempt = Callable[[int, np.random.Generator], ExactResult | None]


def best_of_starts(
    attempt: Attempt, seed: Any, count: int, n_jobs: int | None, *, has_bar: bool
) -> ExactResult:
    """The first has the generator of a single start. Ctrl-C keeps the starts that are done."""
    from joblib import Parallel, delayed
    from tqdm import tqdm

    rng, results = np.random.default_rng(seed), []
    generators = [rng, *rng.spawn(count - 1)]
    tasks = (delayed(_on_one_thread)(attempt, *each) for each in enumerate(generators))
    done = Parallel(n_jobs, return_as="generator")(tasks)
    try:
        for result in tqdm(done, "solve", count, unit="start", delay=LONG_RUN, disable=not has_bar):
            results += [result] if result else []
            if result and result.stop_reason is StopReason.INTERRUPTED:
                break
    except KeyboardInterrupt:
        if not results:
            raise
    best = lowest(results)
    best.stopping_criterion += f" {_tally(len(results), best.minima)}"
    return best


def _tally(n_starts: int, minima: list[ExactResult]) -> str:
    if n_starts == 1:
        return "Only the first start was run."
    converged = sum(minimum.count for minimum in minima)
    costs = f", to {len(minima)} distinct costs" if len(minima) > 1 else ", to the same cost"
    found = f"{converged or 'none'} converged{costs if converged > 1 else ''}"
    return f"This is the best of {n_starts} starts. Of those, {found}."


def _on_one_thread(attempt: Attempt, index: int, rng: np.random.Generator) -> ExactResult | None:
    """BLAS rounds otherwise on other threads, which could lead a start to another minimum."""
    with one_thread():
        return attempt(index, rng)


def lowest(results: list[ExactResult]) -> ExactResult:
    """With its `minima`. A run that did not converge counts if it is feasible and clearly lower."""
    minima: list[ExactResult] = []
    for result in sorted((each for each in results if each.converged), key=lambda r: r._level):
        if minima and not _is_lower(minima[-1], result):
            minima[-1].count += 1
        else:
            minima.append(replace(result))
    others = (each for each in results if not each.converged)
    best = min(others, key=lambda each: (each.violation, each.cost), default=None)
    if minima and not (best and not best.violation and _is_lower(best, minima[0])):
        best = minima[0]
    assert best
    return replace(best, minima=minima)


def _is_lower(first: ExactResult, second: ExactResult) -> bool:
    (low, margin), (high, other_margin) = first._level, second._level
    return (low if first.converged else first.cost) < high - margin - other_margin
