"""The one call: a start on batches, an exact finish, and a verdict."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import pymanopt

from pymanopt_stochastic._exact.lbfgs import LBFGS
from pymanopt_stochastic._exact.result import ExactResult
from pymanopt_stochastic._exact.run import Run
from pymanopt_stochastic._manifolds.trees import Point
from pymanopt_stochastic._optimizers.adaptive import AdaptiveSGD
from pymanopt_stochastic._problems.additive import on_trial
from pymanopt_stochastic._run.loop import Callback, any_stops
from pymanopt_stochastic._run.monitor import Monitor
from pymanopt_stochastic._run.state import Progress, StochasticResult, StopReason

#: The start reads the data about this often, in at most this many steps, on batches within these
#: sizes. It only has to find the right valley: beyond that, exact steps gain more.
_PASSES, _MOST_STEPS, _BATCH_SIZES = 2, 140, (64, 512)


def solve(
    problem: pymanopt.Problem,
    *,
    initial_point: Point = None,
    tolerance: float = 1e-8,
    max_time: float = 600,
    seed: Any = None,
    callback: Callback | None = None,
    verbosity: int = 2,
) -> ExactResult:
    """Find a local minimum of any Pymanopt problem, and say whether it is one.

    On a problem with data it starts by `AdaptiveSGD`. It ends by `LBFGS`, which checks the
    gradient against the cost, looks for a way further down, and measures the distance that is
    left. Ctrl-C returns the best point so far.

    Args:
        problem: A `pymanopt.Problem`, a `StochasticProblem` or a `ProjectionProblem`.
        initial_point: Where to start. By default, a random point drawn from the seed. On a
            `Product`, None leaves one factor to chance. A square Stiefel factor keeps the
            determinant of a given start, and otherwise both are tried.
        tolerance: The distance from a minimum at which the run has converged: in radians on a
            compact factor, and relative to the factor's size on any other.
        max_time: In seconds.
        seed: Fixes every random choice. NumPy's global generator is left alone.
        callback: Called with a `Progress` after every step. Return True to stop.
        verbosity: 1 prints the verdict, and 2 adds a progress bar to a long run.

    Raises:
        ValueError: If the data is a stream or a sampler, which has no exact answer. Or if one call
            on all the rows is impossible, and the cost is not a mean over them.

    Warns:
        UserWarning: If the result has not converged.

    Examples:
        >>> import numpy as np
        >>> sphere, matrix = pymanopt.manifolds.Sphere(3), np.diag([3.0, 1.0, 2.0])
        >>> cost = pymanopt.function.autograd(sphere)(lambda x: x @ matrix @ x)
        >>> result = solve(pymanopt.Problem(sphere, cost), verbosity=0)
        >>> result.converged, round(result.cost, 12)
        (True, 1.0)
    """
    solver = _Solver(
        tolerance=tolerance, max_time=max_time, seed=seed, callback=callback, verbosity=verbosity
    )
    result = solver.run(problem, initial_point=initial_point)
    if not result.converged:
        warnings.warn(result.stopping_criterion, stacklevel=2)
    return result


class _Solver(LBFGS):
    def __str__(self) -> str:
        return "solve"

    def _head_start(self, run: Run, start: Point) -> tuple[Point, StopReason | None]:
        """The steps on batches may only save time, so they give way wherever they fail."""
        whole, rows = run.whole, run.whole.source.rows_to_batch
        batch_size = min(max(rows // _MOST_STEPS, _BATCH_SIZES[0]), _BATCH_SIZES[1])
        if rows <= batch_size:
            return start, None
        try:
            all_rows = whole.all_rows(start)  # If the cost is refused, that comes first.
            result = self._on_batches(run, start, batch_size)
            if result is None:
                return start, None
            if result.stop_reason in (StopReason.INTERRUPTED, StopReason.CALLBACK):
                return result.point, result.stop_reason
            # The batches may have had another cost, such as a smaller sum beside the same penalty.
            is_alike = whole.looks_like_a_mean(result.point)
            with on_trial():
                before = math.inf if is_alike else whole.mean_cost(start, all_rows)
                after = whole.mean_cost(result.point, all_rows)
            return result.point if -math.inf < after < before else start, None
        except KeyboardInterrupt:
            return start, StopReason.INTERRUPTED

    def _on_batches(self, run: Run, start: Point, batch_size: int) -> StochasticResult | None:
        """None if the cost has no value on a batch."""
        is_in_callback = False

        def callback(progress: Progress) -> bool:
            nonlocal is_in_callback
            is_in_callback = True
            stops = any_stops(run.callbacks, progress)
            is_in_callback, run.count = False, progress.iteration
            return stops

        if run.whole.is_mean and not run.whole.takes_batches(start):
            return None
        batches = run.whole.batches_in_a_pass(batch_size, touches_point=not run.whole.sparse_loss)
        optimizer = _QuietStart(
            batch_size=batch_size,
            seed=run.rng,
            callback=callback,
            max_iterations=min(math.ceil(_PASSES * batches), _MOST_STEPS),
            max_time=max(run.limits.max_time - run.seconds, 0),
            verbosity=0,
        )
        try:
            with on_trial():
                result = optimizer.run(run.whole.problem, initial_point=start)
        except Exception:  # A fault of the cost's own will show again on all the rows.
            if is_in_callback:
                raise
            return None
        history, run.count = result.history, result.iterations
        for entry in zip(history.iterations[:-1], history.costs, history.times, strict=False):
            run.history._add(*entry)
        return result


class _QuietStart(AdaptiveSGD):
    """The finish will judge the point, so this neither warns nor reads all the rows for a cost."""

    def _final_cost(self, monitor: Monitor) -> Callable[[Point], float]:
        return monitor.cost

    def _warn(self, warning: str) -> None:
        pass
