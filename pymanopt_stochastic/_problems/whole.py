"""A problem's cost on all its data, for a solver that needs it again and again."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pymanopt

from pymanopt_stochastic._manifolds.starts import starting_point
from pymanopt_stochastic._manifolds.trees import Point, TangentVector, as_array, tree_map
from pymanopt_stochastic._problems.batches import Batch, count_bytes
from pymanopt_stochastic._problems.means import mean_over
from pymanopt_stochastic._problems.oracle import Oracle, is_given
from pymanopt_stochastic._problems.problem import StochasticProblem, as_number
from pymanopt_stochastic._problems.sources import Rows

#: The batches to take a mean over, or None for the problem's own cost and gradient.
Pieces = Iterable[Batch] | None
#: A sample is one row in 8, but for these bounds, or one in 30 of very many.
_FEWEST_ROWS, _MOST_ROWS = 256, 1024
#: It must be this many times cheaper than all the rows.
_CHEAPER = 6


class WholeProblem(Oracle):
    def __init__(self, problem: pymanopt.Problem) -> None:
        super().__init__(problem)
        #: Whether the cost is the mean over batches, and not a plain problem's or a subclass's.
        self.is_mean = self.has_data and all(
            getattr(type(problem), name) is getattr(StochasticProblem, name)
            for name in ("cost", "euclidean_gradient", "riemannian_gradient")
        )
        if self.is_mean and not self.source.is_whole:
            raise ValueError(
                "A stream, a sampler or a Stratified view has no exact answer, since its cost is "
                "known only from a sample. Give all the rows as an array, a sparse matrix or a "
                "tuple of those, or run AdaptiveSGD."
            )

    def start(self, given: Point, rng: np.random.Generator, *, name: str) -> Point:
        """In double precision, unless the user's own function might refuse that."""
        point = starting_point(self.geometry, given, rng, name=name)
        if not self.has_data:
            return point
        return tree_map(lambda part: part.astype(np.promote_types(part.dtype, float)), point)

    def few_rows(self, point: Point) -> Pieces:
        """Enough rows to tell the cost's scale and type."""
        return self.source.monitored if self.is_mean else None

    def all_rows(self, point: Point) -> Pieces:
        """What the problem's cost is evaluated on."""
        return self.source.evaluation if self.is_mean else None

    def confirm(self, point: Point) -> None:
        """Raise a ValueError if pieces stood in for one call, and differ from it at an answer."""

    def sample(self, point: Point, rng: np.random.Generator) -> Pieces:
        """A few of the rows, or None unless they are far fewer than all."""
        source = self.source
        rows = source.rows_to_batch
        if not (self.is_mean and isinstance(source, Rows)):
            return None
        count = max(min(rows // 8, _MOST_ROWS), _FEWEST_ROWS, min(rows // 30, source.most_sampled))
        return source.sample(rng, count) if self.batches_in_a_pass(count) >= _CHEAPER else None

    def halves(self, point: Point, rng: np.random.Generator) -> list[Iterable[Batch]]:
        """Two random halves of the rows. A FloatingPointError if the cost needs them all."""
        return self.source.halves(rng)

    def batches_in_a_pass(self, rows: int, *, touches_point: bool = True) -> float:
        """How many gradients on so many rows take as long as one on all, going by their bytes.

        Where the point is as large as the data, as on a graph, a batch saves nothing.
        """
        if not (total := self.source.rows_to_batch):
            return 0
        data = self.source.bytes_of_data
        point = touches_point * count_bytes([factor.model for factor in self.geometry.factors])
        return (data + point) / (data * rows / total + point)

    def mean_cost(self, point: Point, pieces: Pieces) -> float:
        return as_number(
            self.problem.cost(point)
            if pieces is None
            else mean_over(self.problem._on_batch.cost, pieces)(point)
        )

    def cost_and_gradient(self, point: Point, pieces: Pieces) -> tuple[float, TangentVector]:
        if pieces is None:
            return as_number(self.problem.cost(point)), self.full_gradient(point)
        cost, gradient = mean_over(self.problem._on_batch.cost_and_gradient, pieces)(point)
        return as_number(cost), self.checked(point, self.problem._as_tangent(point, gradient))

    def mean_gradient(self, point: Point, pieces: Pieces) -> TangentVector:
        if pieces is None:
            return self.full_gradient(point)
        gradient = mean_over(self.problem._on_batch.gradient, pieces)(point)
        return self.checked(point, self.problem._as_tangent(point, gradient))

    def precision(self, point: Point) -> float:
        """The rounding error of the type that the cost comes in."""
        if self.has_data:
            cost = self.problem._on_batch.cost(point, self.source.monitored[0])
        else:
            cost = self.problem.cost(point)
        dtype = as_array(cost).dtype
        return float(np.finfo(dtype if dtype.kind in "fc" else float).eps)

    @cached_property
    def has_hessian(self) -> bool:
        """Whether the user wrote one. A backend's takes longer than a difference of gradients."""
        problem = self.problem
        if self.has_data:
            return "euclidean_hessian" in problem._derivatives
        try:
            return is_given(problem.riemannian_hessian) or is_given(problem.euclidean_hessian)
        except NotImplementedError:
            return False

    @property
    def has_preconditioner(self) -> bool:
        """Pymanopt's default is a function of its own."""
        module = getattr(self.problem.preconditioner, "__module__", None)
        return module != pymanopt.Problem.__module__
