"""The two ways to take a step: densely on any manifold, or sparsely on a projection problem.

A step has two halves. ``plan`` runs the user's code and changes nothing, so it may fail or be
interrupted. ``take`` changes the state and runs none of the user's code.
"""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from ._batches import Batch, Selection, is_finite
from ._curvature import Probe, compressed_probe
from ._geometry import Geometry
from ._oracle import Oracle
from ._problem import mean_over
from ._projection_problem import ProjectionProblem
from ._rule import Rule
from ._state import State
from ._trees import Point

# Step t enters the average with weight (k + 1) / (t + k), so the average weighs the iterates
# like t ** k and forgets the start (Shamir and Zhang's polynomial-decay averaging).
_AVERAGING_POWER = 3


class DenseStepper:
    def __init__(
        self, oracle: Oracle, geometry: Geometry, rule: Rule, state: State, *, average: bool
    ) -> None:
        self._oracle, self._geometry, self._rule, self._state = oracle, geometry, rule, state
        if hasattr(state.iterate, "to_array"):
            state.iterate = state.iterate.to_array()
        if not average:
            state.average = None
        elif state.average is None:
            state.average = state.iterate
        self._previous = self._checkpoint = self.point()

    def threads(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def point(self) -> Point:
        return self._state.iterate if self._state.average is None else self._state.average

    def monitored_cost(self) -> float:
        return self._oracle.monitored_cost(self.point())

    def snapshot(self) -> tuple[Callable[[], Point], Callable[[], float]]:
        point = self.point()
        return lambda: point, lambda: self._oracle.monitored_cost(point)

    def checkpoint(self) -> None:
        """Note that the cost is finite here."""
        self._checkpoint = self.point()

    def earlier_points(self) -> Iterator[Point]:
        yield self._previous
        yield self._checkpoint

    def probe(self, batch: Batch) -> Probe:
        gradient = partial(self._oracle.gradient, batch=batch)
        return Probe(self._geometry, self._state.iterate, gradient, self._oracle.has_data)

    def summed_gradient_norm(self, batches: list[Batch]) -> float:
        point = self._state.iterate
        total = reduce(operator.add, (self._oracle.gradient(point, batch) for batch in batches))
        return self._geometry.norm(point, total)

    def plan(self, selection: Selection, rate: float) -> Any:
        state, geometry, batch = self._state, self._geometry, selection.take()
        direction, memory = self._rule.direction(
            self._oracle,
            geometry,
            state.iterate,
            lambda point: self._oracle.gradient(point, batch),
            state.memory,
        )
        length = rate * geometry.norm(state.iterate, direction)
        if not math.isfinite(length):
            raise FloatingPointError("The step is NaN or infinite.")
        average = None
        try:
            point = geometry.retract(state.iterate, -rate * direction)
            if state.average is not None:
                weight = (_AVERAGING_POWER + 1) / (state.iteration + 1 + _AVERAGING_POWER)
                first = state.iteration == 0
                average = point if first else geometry.move_toward(state.average, point, weight)
        except np.linalg.LinAlgError as error:
            raise FloatingPointError("The retraction broke down.") from error
        if not is_finite(point):
            raise FloatingPointError("The new point is NaN or infinite.")
        return point, memory, average, length

    def take(self, plan: Any) -> float:
        self._previous = self.point()
        self._state.iterate, self._state.memory, self._state.average, length = plan
        return length


class SparseStepper:
    def __init__(self, problem: ProjectionProblem, retraction: str, state: State, start: Any):
        # Numba is slow to import, and only this step needs it.
        from ._factored_point import FactoredPoint
        from ._sparse_rows import SparseRows

        self._problem, self._retraction, self._state = problem, retraction, state
        self._rows, self._start = SparseRows, start
        if not isinstance(state.iterate, FactoredPoint):
            state.iterate = FactoredPoint(state.iterate)
        state.average = None
        self._point = state.iterate

    def threads(self) -> AbstractContextManager[Any]:
        """The step's matrices are so small that handing them to threads only costs time."""
        return _thread_pools().limit(limits=1, user_api="blas")

    def point(self) -> Point:
        return self._point.to_array()

    def monitored_cost(self) -> float:
        return mean_over(self._cost_on, self._problem._source.monitored)()

    def snapshot(self) -> tuple[Callable[[], Point], Callable[[], float]]:
        iteration = self._state.iteration

        def while_current(read: Callable[[], Any]) -> Any:
            if self._state.iteration != iteration:
                raise RuntimeError("The run has moved on. Read progress inside the callback.")
            return read()

        return lambda: while_current(self.point), lambda: while_current(self.monitored_cost)

    def checkpoint(self) -> None:
        """Nothing is kept, since a copy would visit every row."""

    def earlier_points(self) -> Iterator[Point]:
        yield self._point.previous()
        yield self._start.to_array() if hasattr(self._start, "to_array") else self._start

    def probe(self, batch: Batch) -> Probe:
        matrix, rest = self._problem._unpack(batch)
        if matrix.shape[0] ** 3 > self._point.tall.size * self._point.shape[1] * 4:
            # Compressing so many rows would cost more than it saves.
            geometry = Geometry(self._problem.manifold, self._retraction)
            return Probe(geometry, self.point(), lambda x: self._problem.batch_gradient(x, batch))
        return compressed_probe(
            matrix,
            self._point.project(self._rows(matrix)),
            lambda projected: self._problem._slope(projected, rest),
            self._retraction,
        )

    def summed_gradient_norm(self, batches: list[Batch]) -> float:
        """``|G - P sym(PᵀG)|² = |G|² - |sym(PᵀG)|²``, where ``G = BᵀC`` and ``PᵀG = YᵀC``."""
        plans = [self.plan(Selection(batch), 1.0) for batch in batches]
        matrices = [sparse.csr_array(self._problem._unpack(batch)[0]) for batch in batches]
        rows = self._rows(sparse.vstack(matrices))
        projected, slope = (np.concatenate([plan[i] for plan in plans]) for i in (1, 2))
        inner = projected.T @ slope
        squared = np.vdot(slope, rows.gram_times(slope)) - np.sum((inner + inner.T) ** 2) / 4
        return math.sqrt(max(squared, 0))

    def plan(self, selection: Selection, rate: float) -> Any:
        matrix, rest = self._problem._unpack(selection.data)
        if rest and selection.rows is not None:
            rest = Selection(rest, selection.rows).take()
        rows = self._rows(matrix, selection.rows)
        projected = self._point.project(rows)
        # The copy is for a loss gradient that works in place.
        pull = np.multiply(self._problem._slope(projected.copy(), rest), -rate, dtype=float)
        return rows, projected, pull

    def take(self, plan: Any) -> float:
        rows, projected, pull = plan
        return self._point.step(rows, projected, pull, self._retraction)

    def _cost_on(self, batch: Batch) -> float:
        matrix, rest = self._problem._unpack(batch)
        return float(self._problem._loss(self._point.project(self._rows(matrix)), *rest))


Stepper = DenseStepper | SparseStepper


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
