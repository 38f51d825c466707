"""The one call: a start on batches, an exact finish, and a verdict."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from pymanopt_stochastic._checks import check_callback, check_count, check_not_negative
from pymanopt_stochastic._exact.head_start import start_on_batches
from pymanopt_stochastic._exact.restarts import best_of_starts, lowest
from pymanopt_stochastic._exact.result import ExactResult
from pymanopt_stochastic._exact.solver import ExactSettings, Start, finish
from pymanopt_stochastic._geometry.trees import Point
from pymanopt_stochastic._problem.envelopes import Envelopes, first_envelopes
from pymanopt_stochastic._problem.problem import compiling
from pymanopt_stochastic._problem.short_form import as_problem, check_traceable
from pymanopt_stochastic._problem.terms import Constraint, Term, checked_terms
from pymanopt_stochastic._problem.whole import WholeProblem
from pymanopt_stochastic._pymanopt import Manifold, Problem, decorators
from pymanopt_stochastic._run.loop import Run
from pymanopt_stochastic._run.progress import Callback, History


def solve(
    problem: Problem | Manifold,
    cost: Callable[..., Any] | None = None,
    *,
    data: Any = None,
    backend: Callable[..., Any] = decorators.autograd,
    euclidean_gradient: Callable[..., Any] | None = None,
    penalty: Term | Sequence[Term] | None = None,
    constraints: Constraint | Sequence[Constraint] = (),
    initial_point: Point = None,
    n_init: int = 1,
    n_jobs: int | None = None,
    tolerance: float = 1e-8,
    max_time: float = 600,
    max_iterations: float | None = None,
    seed: Any = None,
    callback: Callback | None = None,
    verbosity: int = 2,
) -> ExactResult:
    """Find a local minimum of a cost on a manifold, and check that it is one.

    Call it as `solve(manifold, cost)`, or as `solve(problem)` with any Pymanopt problem.

    If the problem has data and no penalty or constraint, it begins with up to two passes of
    `AdaptiveSGD`. Then it runs `LBFGS` on all the rows. Penalties and constraints are handled by
    the augmented Lagrangian method. At the end it compares the gradient with the cost, searches for
    negative curvature, and estimates the distance to the minimum. Ctrl-C returns the best point so
    far.

    Args:
        problem: A manifold. Or a `pymanopt.Problem`, `StochasticProblem` or `ProjectionProblem`, in
            which case leave out `cost`, `data`, `backend` and `euclidean_gradient`.
        cost: A plain function, with no decorator, that takes one argument for each array of the
            point and returns a number. With `data`, it also takes a batch of rows as its last
            argument.
        data: An array, a sparse matrix, a Dask array, or a tuple of those with equal row counts.
        backend: The library that `cost` is written in: `pymanopt.function.autograd`, `.pytorch`,
            `.jax` or `.numpy`. With `.numpy` and no gradient, a point of up to 1,000 entries gets
            one by central differences, which call the cost slightly off the manifold.
        euclidean_gradient: A hand-written gradient. It takes the same arguments as `cost`, with the
            point as NumPy arrays.
        penalty: An `L1`, `GroupL1` or `Max`, or a list of them, to add to the cost.
        constraints: A `Constraint`, or a list of them.
        initial_point: The starting point, which is random by default. On a `Product`, give None for
            any factor that should start at random. A square Stiefel matrix keeps the determinant of
            a given start. Without one, both determinants are tried.
        n_init: The number of starts. All but the first are random. The result is the lowest, and
            its `minima` lists every distinct minimum that was found.
        n_jobs: How many starts run in parallel, as in joblib: -1 uses all cores. Each start runs on
            one thread. The result does not depend on `n_jobs`, unless `max_time` ends the run.
        tolerance: The run has converged once it is this close to a minimum. The distance is in
            radians on a compact manifold, such as the sphere or Stiefel, and relative to the
            point's norm on any other.
        max_time: The time limit in seconds, for all the starts together.
        max_iterations: The limit on the steps of each start. By default there is none.
        seed: An integer or a NumPy `Generator`, which makes the run reproducible. NumPy's global
            random state is not changed.
        callback: Called with a `Progress` after every step. Return True to end that start. With
            `n_jobs`, it is called in the worker processes.
        verbosity: 0 prints nothing, 1 prints the verdict, and 2 adds a progress bar to a long run.

    Raises:
        ValueError: If the data is a stream or a sampler, which has no exact answer. Also if the
            cost cannot be called on all the rows at once, and is not a mean over rows.

    Warns:
        UserWarning: If the result has not converged.

    Examples:
        >>> from pymanopt.manifolds import Sphere
        >>> matrix = np.diag([3.0, 1.0, 2.0])
        >>> result = solve(Sphere(3), lambda x: x @ matrix @ x, verbosity=0)
        >>> result.converged, round(result.cost, 12)
        (True, 1.0)
    """
    check_not_negative("tolerance", tolerance)
    check_not_negative("max_time", max_time)
    check_count("n_init", n_init)
    if max_iterations not in (None, math.inf):
        check_count("max_iterations", max_iterations, minimum=0)
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs)):
        raise ValueError(f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}.")
    check_callback(callback)
    began, is_traced = time.time(), backend is decorators.autograd and not euclidean_gradient
    attempt = _Attempt(
        as_problem(problem, cost, data, backend, euclidean_gradient),
        cost if is_traced else None,
        checked_terms(penalty, constraints),
        initial_point,
        tolerance,
        began + max_time,
        math.inf if max_iterations is None else max_iterations,
        callback,
        has_bar=verbosity >= 2 and n_init == 1,
    )
    if n_init == 1:
        result = lowest([attempt.run(initial_point, np.random.default_rng(seed))])
    else:
        attempt.prepared(initial_point, np.random.default_rng(0))  # Bad input fails at once.
        result = best_of_starts(
            replace(attempt, traced=None), seed, n_init, n_jobs, has_bar=verbosity >= 2
        )
        result.time = time.time() - began
    if verbosity >= 1:
        print(result.stopping_criterion)
    if not result.converged:
        warnings.warn(result.stopping_criterion, stacklevel=2)
    return result


@dataclass(frozen=True)
class _Attempt:
    """All that one start needs. It may go to another process."""

    problem: Problem
    #: The plain cost, if autograd must be able to follow it.
    traced: Callable[..., Any] | None
    terms: list[Term]
    first_point: Point
    tolerance: float
    #: By the wall clock, which processes share.
    deadline: float
    max_iterations: float
    callback: Callback | None
    has_bar: bool

    def __call__(self, index: int, rng: np.random.Generator) -> ExactResult | None:
        if index == 0:
            return self.run(self.first_point, rng)
        return self.run(None, rng) if time.time() < self.deadline else None

    def prepared(
        self, given: Point, rng: np.random.Generator
    ) -> tuple[WholeProblem, Point, Envelopes]:
        whole = WholeProblem(self.problem, given, like=self.first_point)
        point = whole.start(rng)
        if self.traced:
            check_traceable(whole, self.traced, point)
        return whole, *first_envelopes(self.terms, whole, point, rng)

    def run(self, given: Point, rng: np.random.Generator) -> ExactResult:
        run, history = Run(self.deadline - time.time(), self.callback), History()
        (whole, point, envelopes), end = self.prepared(given, rng), self.max_iterations
        bar = run.progress_bar("solve", end, history, only_if_long=True)
        with compiling(self.problem), envelopes.compiling(), bar if self.has_bar else nullcontext():
            # Steps on batches know nothing of the terms, and might lead far from the constraints.
            start = Start(point)
            if not envelopes:
                start = start_on_batches(whole, point, run, history, rng, end)
            settings = ExactSettings(self.tolerance)
            return finish(settings, whole, start, run, history, rng, end=end, envelopes=envelopes)
