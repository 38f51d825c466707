"""What a benchmark problem holds."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pymanopt
from pymanopt.manifolds.manifold import Manifold
from refinement import mend, refine

import pymanopt_stochastic as ps

#: A point this near a minimum has converged.
CONVERGED = 1e-6


@dataclass(frozen=True)
class Truth:
    """What is known of a problem's minima, without the solvers under test.

    Attributes:
        point: A minimum if `is_exact`, and otherwise a point to refine into one.
        separation: `separation(point, minimum)`, the distance up to the cost's symmetries.
        is_exact: Whether `point` is right to rounding.
        is_only: Whether every local minimum is a copy of this one.
        problem: The same cost with an exact Hessian, where autograd's will not do for refining.
    """

    point: Any
    separation: Callable[[Any, Any], float]
    is_exact: bool = True
    is_only: bool = True
    problem: pymanopt.Problem | None = None


@dataclass(frozen=True)
class Case:
    """A problem, its start and its answer.

    Attributes:
        manifold: Where the point lies.
        start: The random point that every solver starts from; a list on a `Product`.
        data: An array or a tuple of arrays, with a row for each sample. None for a plain problem.
        cost: `cost(*factors, batch)`, or `ProjectionProblem`'s loss if `is_projection`. A plain
            problem's takes no batch.
        gradient: Its Euclidean gradient, called the same way.
        truth: None where no minimum is known.
        is_smooth: False if the cost is nonsmooth at its minimum.
        is_projection: Whether the cost sees the first factor only through `rows @ first`.
        is_pca: Whether the rows' leading right singular vectors are the answer.
        error: `error(*factors)`, the score of a stochastic optimizer. Lower is better.
        measure: What `error` measures.
        negligible: An error too small to matter. It follows from the problem, not from a run.
        cache: A folder for refined minima.
    """

    manifold: Manifold
    start: Any
    data: Any
    cost: Callable[..., Any]
    gradient: Callable[..., Any]
    truth: Truth | None
    _: KW_ONLY
    is_smooth: bool = True
    is_projection: bool = False
    is_pca: bool = False
    error: Callable[..., float] | None = None
    measure: str = ""
    negligible: float = 0
    cache: Path | None = None

    def problem(self) -> pymanopt.Problem:
        """The problem as a user of this package would write it."""
        if self.data is None:
            return self.plain_problem()
        arguments = self.manifold, self.cost, self.data
        if self.is_projection:
            return ps.ProjectionProblem(*arguments, loss_gradient=self.gradient)
        return ps.StochasticProblem(*arguments, euclidean_gradient=self.gradient)

    def plain_problem(self) -> pymanopt.Problem:
        """The problem as a user of Pymanopt alone would write it, with all rows in one call."""
        decorate = pymanopt.function.numpy(self.manifold)
        return pymanopt.Problem(
            self.manifold,
            decorate(lambda *factors: self._whole_cost(*factors)),
            euclidean_gradient=decorate(lambda *factors: self._whole_gradient(*factors)),
        )

    @property
    def has_smooth_minimum(self) -> bool:
        return self.is_smooth and self.truth is not None

    @cached_property
    def minimum(self) -> Any:
        """The known minimum. Unless `truth.is_only`, another may be lower."""
        minimum = self.truth.point if self.truth.is_exact else self._refine(self.truth.point)
        if minimum is None:
            raise RuntimeError("Trust regions did not reach the reference minimum.")
        return minimum

    @cached_property
    def least_cost(self) -> float:
        return self.cost_at(self.minimum)

    def nearest_minimum(self, point: Any) -> Any | None:
        """The local minimum that a point is at or above, or None if that cannot be found."""
        if self.truth is None:
            return None
        if self.truth.is_only or self.truth.separation(point, self.minimum) <= CONVERGED:
            return self.minimum
        return self._refine(point)

    def distance(self, point: Any) -> float:
        """The true distance to the nearest minimum, or NaN if that is unknown."""
        minimum = self.nearest_minimum(point)
        return math.nan if minimum is None else self.truth.separation(point, minimum)

    def cost_at(self, point: Any) -> float:
        return float(self._whole_cost(*self.split(point)))

    def score(self, point: Any) -> float:
        """The error at a point; infinite where a solver has diverged."""
        factors = self.split(point)
        is_finite = all(np.isfinite(factor).all() for factor in factors)
        return float(self.error(*factors)) if is_finite else np.inf

    def split(self, point: Any) -> list[Any]:
        return [point] if self.manifold.point_layout == 1 else list(point)

    def euclidean_gradient(self, *factors_and_batch: Any) -> Any:
        """The gradient by the point itself, whether or not the cost is of projected rows."""
        if not self.is_projection:
            return self.gradient(*factors_and_batch)
        rows, arguments = _project(*factors_and_batch)
        slope, *others = self.split(self.gradient(*arguments))
        return [rows.T @ slope, *others] if others else rows.T @ slope

    def _whole_cost(self, *factors: Any) -> Any:
        if self.data is None:
            return self.cost(*factors)
        if self.is_projection:
            return self.cost(*_project(*factors, self.data)[1])
        return self.cost(*factors, self.data)

    def _whole_gradient(self, *factors: Any) -> Any:
        if self.data is None:
            return self.gradient(*factors)
        return self.euclidean_gradient(*factors, self.data)

    def _refine(self, point: Any) -> Any | None:
        decorate = pymanopt.function.autograd(self.manifold)
        problem = self.truth.problem or pymanopt.Problem(
            mend(self.manifold), decorate(lambda *factors: self._whole_cost(*factors))
        )
        return refine(problem, point, self.start, self.cache)


#: Each problem by name, as a function of a seed.
Problems = dict[str, Callable[[int], Case]]


def _project(*factors_and_batch: Any) -> tuple[Any, list[Any]]:
    """A batch's rows, and the arguments of a `ProjectionProblem`'s loss."""
    first, *others, batch = factors_and_batch
    rows, *rest = batch if isinstance(batch, tuple) else (batch,)
    return rows, [rows @ first, *others, *rest]
