"""An estimate of the inverse Hessian that is far cheaper to apply than a pass over the data.

It is the problem's own, if it has one. Otherwise an *equalizer* evens out what each family can
scale apart, such as columns or entries. That is fitted to random probes and their Hessian
products. Each round draws its probes through the last round's estimate, so that a steep direction
no longer drowns a gentle one, as in Ruiz's scaling of a matrix.
"""

import math

from pymanopt_stochastic._arrays import dot
from pymanopt_stochastic._geometry.family import Scaler
from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._geometry.trees import length
from pymanopt_stochastic._problem.objective import Objective, Operator, Position
from pymanopt_stochastic._pymanopt import has_preconditioner

_PROBES, _MOST_ROUNDS = 4, 6
#: Two estimates agree if they turn a random vector by an angle with a higher cosine than this.
_ALIKE = 0.8
#: An estimate that turns it less than this is not worth applying.
_IDLE = 0.95


class Preconditioner:
    def __init__(self, objective: Objective) -> None:
        self._objective, self._space = objective, objective.space
        self._equalizers: list[Scaler] | None = None
        self._is_given = has_preconditioner(objective.whole.problem)
        self._is_dropped = False

    @property
    def is_fitted(self) -> bool:
        return self._equalizers is not None

    def at(self, states: States) -> Operator:
        if self._is_given:
            return lambda vector: self._given(states, vector)
        return lambda vector: self._equalized(states, vector, 1)

    def drop(self) -> bool:
        was_dropped, self._is_dropped, self._equalizers = self._is_dropped, True, None
        return not was_dropped

    def fit(self, here: Position) -> bool:
        """Fit the equalizer here, on a sample if there is one. Say whether it changed much."""
        if (
            self._is_given
            or self._is_dropped
            or (len(self._space.charts) == 1 and not self._space.charts[0].has_pieces)
        ):
            return False
        space, states, objective = self._space, here.states, self._objective
        if objective.sample:
            objective = objective.sample
            here = objective.without_cost(states)
        hessian, test = objective.differences(here), space.noise(states, objective.rng)
        has_changed = False
        for _ in range(_MOST_ROUNDS):
            draws = (space.noise(states, objective.rng) for _ in range(_PROBES))
            probes = [self._equalized(states, draw, 0.5) for draw in draws]
            products = list(map(hessian, probes))
            before, after = (sum(dot(v, v) for v in vectors) for vectors in (probes, products))
            usual = math.sqrt(before / after) if after else 1.0
            by_factor = (zip(*map(space.split, vs), strict=True) for vs in (probes, products))
            undone = self._equalized(states, test, -1)
            self._equalizers = [
                chart.preconditioner(state, list(ins), list(outs), usual)
                for chart, state, ins, outs in zip(space.charts, states, *by_factor, strict=True)
            ]
            if _cosine(test, self._equalized(states, undone, 1)) > _ALIKE:
                break
            has_changed = True
        if min(_cosine(test, self._equalized(states, test, p)) for p in (1, -1)) > _IDLE:
            self._equalizers = None
        return has_changed

    def _equalized(self, states: States, vector: Vector, power: float) -> Vector:
        if self._equalizers is None:
            return vector * self._space.weights(states) ** (2 * power)
        groups = zip(self._equalizers, states, self._space.split(vector), strict=True)
        return self._space.flatten([equalize(state, v, power) for equalize, state, v in groups])

    def _given(self, states: States, vector: Vector) -> Vector:
        space = self._space
        point, gradient = (
            space.point(states),
            space.to_gradient(states, space.project(states, vector)),
        )
        step = self._objective.whole.problem.preconditioner(point, gradient)
        step = space.from_tangent(states, space.geometry.as_vector(step))
        return space.project(states, step.copy())  # The user may fill the same array again.


def _cosine(first: Vector, second: Vector) -> float:
    return dot(first, second) / (length(first) * length(second) or 1)
