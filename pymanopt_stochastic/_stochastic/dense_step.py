"""A step of any rule, on any manifold."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar

from pymanopt_stochastic._geometry.product import Geometry
from pymanopt_stochastic._geometry.trees import Point, TangentVector, as_arrays
from pymanopt_stochastic._problem.batched import BatchedProblem, Sample
from pymanopt_stochastic._problem.batches import Batch, Selection, is_finite
from pymanopt_stochastic._problem.outliers import Guarded
from pymanopt_stochastic._run.stepper import Probe, Step


@dataclass(frozen=True)
class DenseStepper:
    batched: BatchedProblem
    geometry: Geometry
    direction: Callable[[Geometry, Point, Sample, Any], tuple[TangentVector, Any]]
    cuts_outliers: bool
    in_place: ClassVar[bool] = False

    def enter(self, point: Point) -> Point:
        return self.batched.sent(as_arrays(point))

    def batch_cost(self, point: Point, batch: Batch) -> float:
        return self.batched.cost(point, batch)

    def plan(self, point: Point, memory: Any, batch: Selection, rate: float) -> Callable[[], Step]:
        rows, guarded = batch.take(), memory or Guarded()
        gradient = self.batched.gradient(point, rows)
        norm = partial(self.geometry.norm, point, gradient)
        if self.cuts_outliers:
            share, guarded = guarded.admit(norm())
            gradient = gradient if share == 1 else share * gradient
        sample = Sample(self.batched, rows, gradient)
        direction, memory = self.direction(self.geometry, point, sample, guarded.memory)
        length = abs(rate) * self.geometry.norm(point, direction)
        if not math.isfinite(length):
            raise FloatingPointError("The step is NaN or infinite.")
        moved = self.geometry.retract(point, -rate * direction)
        if not is_finite(moved):
            raise FloatingPointError("The new point is NaN or infinite.")
        return lambda: Step(moved, guarded._replace(memory=memory), length, norm, lambda: point)

    def probe(self, point: Point, batch: Batch) -> Probe:
        gradient = partial(self.batched.gradient, batch=batch)
        return Probe(self.geometry, point, gradient, self.batched.has_data)

    def summed_gradient_norm(self, point: Point, batches: Sequence[Batch]) -> float:
        total = reduce(operator.add, (self.batched.gradient(point, batch) for batch in batches))
        return self.geometry.norm(point, total)
