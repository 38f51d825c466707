"""A diagonal preconditioner, on the axes that each family chooses, such as entries or columns.

It is fitted to random probes and their Hessian products. Each round draws its probes through the
last round's estimate, so that a steep direction no longer hides a gentle one, as in Ruiz's scaling
of a matrix.
"""

import math

from pymanopt_stochastic._arrays import dot
from pymanopt_stochastic._exact.preconditioners.base import Pair, Preconditioner
from pymanopt_stochastic._geometry.family import Scaler
from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._geometry.trees import length
from pymanopt_stochastic._problem.objective import Objective, Operator, Position

#: A fit costs several steps, so it comes after 10, 30, 70, ... of them.
_FIRST_FIT = 10
#: A round takes 4 probes. Where more would tell more, a long run affords one for every 4 steps.
_PROBES, _STEPS_FOR_A_PROBE = 4, 4
_MOST_ROUNDS = 6
#: Two estimates agree if they turn a random vector by an angle with a higher cosine than this.
_ALIKE = 0.8
#: An estimate that turns it less than this is not worth applying.
_IDLE = 0.95


class Fitted(Preconditioner):
    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self._scalers: list[Scaler] | None = None
        self._fitted_at: States | None = None
        self._next_fit, self._probes = _FIRST_FIT, _PROBES

    @property
    def has_scale(self) -> bool:
        return self._scalers is not None

    def at(self, states: States) -> Operator:
        return lambda vector: self._scaled(states, vector, 1)

    def refresh(self, here: Position, steps: int, newest: Pair | None) -> bool:
        if steps < self._next_fit:
            return False
        useful = max(chart.useful_probes for chart in self.space.charts)
        self._probes = max(min(useful, steps // _STEPS_FOR_A_PROBE), _PROBES)
        self._next_fit, has_moved = 2 * steps + _FIRST_FIT, not self.holds_at(here, self._fitted_at)
        return self._fit(here) and has_moved

    def move_to(self, here: Position) -> bool:
        return not self.holds_at(here, self._fitted_at) and self._fit(here)

    def outdate(self) -> None:
        self._next_fit = 0

    def _fit(self, here: Position) -> bool:
        """On a sample, if there is one."""
        states, objective = here.states, self.objective
        if objective.sample:
            objective = objective.sample
            here = objective.without_cost(states)
        hessian, test = objective.differences(here), self.space.noise(states, objective.rng)
        self._fitted_at, has_changed = states, False
        for _ in range(_MOST_ROUNDS):
            undone = self._scaled(states, test, -1)
            self._scalers = self._next_round(states, hessian)
            if _cosine(test, self._scaled(states, undone, 1)) > _ALIKE:
                break
            has_changed = True
        if min(_cosine(test, self._scaled(states, test, power)) for power in (1, -1)) > _IDLE:
            self._scalers = None
        return has_changed

    def _next_round(self, states: States, hessian: Operator) -> list[Scaler]:
        space = self.space
        draws = (space.noise(states, self.objective.rng) for _ in range(self._probes))
        probes = [self._scaled(states, draw, 0.5) for draw in draws]
        products = list(map(hessian, probes))
        before, after = (sum(dot(v, v) for v in vectors) for vectors in (probes, products))
        usual = math.sqrt(before / after) if after else 1.0
        by_factor = (zip(*map(space.split, vectors), strict=True) for vectors in (probes, products))
        return [
            chart.preconditioner(state, list(ins), list(outs), usual)
            for chart, state, ins, outs in zip(space.charts, states, *by_factor, strict=True)
        ]

    def _scaled(self, states: States, vector: Vector, power: float) -> Vector:
        if self._scalers is None:
            return vector * self.space.weights(states) ** (2 * power)
        groups = zip(self._scalers, states, self.space.split(vector), strict=True)
        return self.space.flatten([scale(state, part, power) for scale, state, part in groups])


def _cosine(first: Vector, second: Vector) -> float:
    return dot(first, second) / (length(first) * length(second) or 1)
