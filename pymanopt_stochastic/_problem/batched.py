"""A problem as a stochastic optimizer sees it: the mean of its batches' costs."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pymanopt

from pymanopt_stochastic._geometry.geometry import Geometry
from pymanopt_stochastic._geometry.trees import Point, TangentVector
from pymanopt_stochastic._problem.additive import is_mean_of_parts
from pymanopt_stochastic._problem.batches import Batch
from pymanopt_stochastic._problem.means import mean_over
from pymanopt_stochastic._problem.oracle import Oracle
from pymanopt_stochastic._problem.sources import Rows


class BatchedProblem(Oracle):
    def __init__(self, problem: pymanopt.Problem, batch_size: int, retraction: str | None) -> None:
        super().__init__(problem)
        if retraction:
            self.geometry = Geometry(problem.manifold, retraction)
        source, self._batch_size = self.source, batch_size
        #: The batches on which the run monitors the cost.
        self.monitored = source.monitored
        if isinstance(source, Rows) and source.is_one_batch(batch_size):
            self.monitored = [source.data]

    def batches(self, function: Callable[[Point, Batch], Any], point: Point) -> Iterable[Batch]:
        """One pass of the run's batches, or larger pieces where those give the same mean."""
        source = self.source
        if not isinstance(source, Rows):
            return source.evaluation
        if source.is_one_batch(self._batch_size):
            return self.monitored
        try:
            if is_mean_of_parts(function, point, source.monitored[0]):
                return source.pieces
        except FloatingPointError:
            return source.pieces
        return source.one_pass(self._batch_size)

    def full_gradient(self, point: Point) -> TangentVector:
        if not self.is_mean:
            return super().full_gradient(point)
        return self.mean_gradient(point, self.batches(self.problem._on_batch.gradient, point))

    def full_cost(self, point: Point, on_batch: Callable[[Point, Batch], float]) -> float:
        """`on_batch` is a quicker form of a batch's cost, which only this process can call."""
        if not self.is_mean:
            return self.problem.cost(point)

        def mean(batches: Iterable[Batch]) -> float:
            if hasattr(batches, "mean"):
                return self.mean_cost(point, batches)
            return mean_over(on_batch, batches)(point)

        source, batches = self.source, self.batches(on_batch, point)
        cost, is_small = mean(batches), isinstance(batches, Iterator)
        if is_small and not math.isfinite(cost) and isinstance(source, Rows):
            return mean(source.pieces)  # One small batch with no value does not void the run.
        return cost
