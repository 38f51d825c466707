"""One view of stochastic and plain Pymanopt problems, for the loop and the direction rules."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pymanopt
from scipy import sparse

from pymanopt_stochastic._geometry.geometry import Geometry
from pymanopt_stochastic._geometry.orthonormal import Orthonormal
from pymanopt_stochastic._geometry.trees import Point, TangentVector, describe, has_complex, shapes
from pymanopt_stochastic._problem.batches import Batch, Selection, copied
from pymanopt_stochastic._problem.means import mean_over
from pymanopt_stochastic._problem.problem import StochasticProblem, as_number
from pymanopt_stochastic._problem.projected_loss import ProjectedLoss
from pymanopt_stochastic._problem.projection_problem import ProjectionProblem
from pymanopt_stochastic._problem.sources import Cursor, Source

#: The batches to take a mean over, or None for the problem's own cost and gradient.
Pieces = Iterable[Batch] | None


class Sample(NamedTuple):
    """A step's batch, and the gradient on it."""

    oracle: "Oracle"
    batch: Batch
    gradient: TangentVector


class Oracle:
    """Gives batches, and gradients on them. On a plain problem each gradient call is a sample."""

    def __init__(self, problem: pymanopt.Problem) -> None:
        if not isinstance(problem, pymanopt.Problem):
            raise ValueError(f"problem must be a Pymanopt problem, not {problem!r}.")
        self.problem, self.has_data = problem, isinstance(problem, StochasticProblem)
        self.geometry: Geometry = problem._geometry if self.has_data else Geometry(problem.manifold)
        self.source: Source = problem._source if self.has_data else _NoData()
        #: Whether the cost is the mean over batches, and not a plain problem's or a subclass's.
        self.is_mean = self.has_data and all(
            getattr(type(problem), name) is getattr(StochasticProblem, name)
            for name in ("cost", "euclidean_gradient", "riemannian_gradient")
        )
        #: The loss, where it is on sparse projected rows.
        self.sparse_loss: ProjectedLoss | None = None
        #: Whether a random first factor should be float32, as the rows that it projects are.
        self.is_single = False
        if isinstance(problem, ProjectionProblem):
            rows, _ = problem._projected.unpack(self.source.monitored[-1])
            factors = self.geometry.factors
            is_real = not has_complex([rows, factors[0].model])
            if sparse.issparse(rows) and is_real and isinstance(factors[0], Orthonormal):
                self.sparse_loss = problem._projected
            self.is_single = rows.dtype == np.float32
        self._is_checked = False
        self._mends_gradient = (
            any(factor.mends_gradient for factor in self.geometry.factors)
            and not self.has_data
            and not is_given(problem.riemannian_gradient)
        )

    def gradient(self, point: Point, batch: Batch) -> TangentVector:
        if self.has_data:
            return self.checked(point, self.problem.batch_gradient(point, batch))
        return self.full_gradient(point)

    def full_gradient(self, point: Point) -> TangentVector:
        problem, geometry = self.problem, self.geometry
        if self._mends_gradient:
            gradient = geometry.riemannian(point, problem.euclidean_gradient(point))
        else:
            gradient = geometry.given_gradient(point, problem.riemannian_gradient(point))
        return self.checked(point, copied(gradient))

    def mean_cost(self, point: Point, pieces: Pieces) -> float:
        if pieces is None:
            return as_number(self.problem.cost(point))
        return as_number(mean_over(self.problem._on_batch.cost, pieces)(point))

    def mean_gradient(self, point: Point, pieces: Pieces) -> TangentVector:
        if pieces is None:
            return self.full_gradient(point)
        gradient = mean_over(self.problem._on_batch.gradient, pieces)(point)
        return self.checked(point, self.problem._as_tangent(point, gradient))

    def gradient_norm(self, point: Point) -> float:
        with np.errstate(all="ignore"):
            return self.geometry.norm(point, self.full_gradient(point))

    def checked(self, point: Point, gradient: TangentVector) -> TangentVector:
        if not self._is_checked:  # A wrong shape would broadcast, and grow with every step.
            expected = shapes(self.problem.manifold.zero_vector(point))
            if shapes(gradient) != expected:
                raise ValueError(
                    f"The gradient must have shape {describe(expected)} on "
                    f"'{self.problem.manifold}', not {describe(shapes(gradient))}."
                )
            self._is_checked = True
        return gradient

    def cost(self, point: Point, batch: Batch) -> float:
        if self.has_data:
            return self.problem.batch_cost(point, batch)
        return as_number(self.problem.cost(point))


def is_given(derivative: Callable[..., Any]) -> bool:
    """Whether a derivative of a Pymanopt problem is one that the user wrote and decorated."""
    return isinstance(inspect.unwrap(derivative), pymanopt.autodiff.Function)


class _NoData(Source):
    evaluation = monitored = [np.empty(0)]

    def peek(self, cursor: Cursor, batch_size: int) -> Selection:
        return Selection(None)
