"""The one call: a start on batches, an exact finish, and a verdict."""

import math
import warnings
from contextlib import nullcontext
from typing import Any

import numpy as np

from pymanopt_stochastic._checks import check_callback, check_not_negative
from pymanopt_stochastic._exact.head_start import start_on_batches
from pymanopt_stochastic._exact.result import ExactResult
from pymanopt_stochastic._exact.solver import ExactSettings, finish
from pymanopt_stochastic._geometry.trees import Point
from pymanopt_stochastic._problem.problem import compiling
from pymanopt_stochastic._problem.whole import WholeProblem
from pymanopt_stochastic._pymanopt import Problem
from pymanopt_stochastic._run.loop import Run
from pymanopt_stochastic._run.progress import Callback, History


def solve(
    problem: Problem,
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
        >>> import numpy as np, pymanopt
        >>> sphere, matrix = pymanopt.manifolds.Sphere(3), np.diag([3.0, 1.0, 2.0])
        >>> cost = pymanopt.function.autograd(sphere)(lambda x: x @ matrix @ x)
        >>> result = solve(pymanopt.Problem(sphere, cost), verbosity=0)
        >>> result.converged, round(result.cost, 12)
        (True, 1.0)
    """
    check_not_negative("tolerance", tolerance)
    check_not_negative("max_time", max_time)
    check_callback(callback)
    run, history = Run(max_time, callback), History()
    whole, rng = WholeProblem(problem, initial_point), np.random.default_rng(seed)
    point = whole.start(rng)
    bar = run.progress_bar("solve", math.inf, history, only_if_long=True)
    with compiling(problem), bar if verbosity >= 2 else nullcontext():
        start = start_on_batches(whole, point, run, history, rng)
        result = finish(ExactSettings(tolerance), whole, start, run, history, rng)
    if verbosity >= 1:
        print(result.stopping_criterion)
    if not result.converged:
        warnings.warn(result.stopping_criterion, stacklevel=2)
    return result
