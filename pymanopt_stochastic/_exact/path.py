"""Where the solver is, and the best place that it has been.

While the cost behaves as a parabola along each step, two slopes tell how far it fell. Then only
the gradient is evaluated, and the cost is checked every so many steps.
"""

from pymanopt_stochastic._exact.line_search import search_line
from pymanopt_stochastic._exact.objective import Objective, Position
from pymanopt_stochastic._exact.space import Vector

#: Slopes are trusted while they tell the cost's fall to within this share.
_PARABOLA = 0.02
#: They are then trusted on steps up to this many times longer.
_FURTHER = 3
_CHECK_EVERY = 10


class Path:
    def __init__(self, objective: Objective, start: Position) -> None:
        self._objective = objective
        #: The cost of `here` is an estimate unless `is_measured`. That of `best` never is.
        self.here = self.best = self._checked = start
        #: The cost's rounding error, where it has been measured.
        self.cost_noise = 0.0
        self._unchecked = 0
        #: The longest step on which slopes are trusted.
        self._trusted = 0.0

    @property
    def is_measured(self) -> bool:
        return not self._unchecked

    @property
    def noise(self) -> float:
        """Costs this near each other cannot be told apart."""
        return self.cost_noise + self._objective.rounding(self.here.cost)

    def follow(self, direction: Vector) -> float | None:
        """Step along a direction, and return the multiple taken. None if nothing gains."""
        objective = self._objective
        length = objective.space.length(self.here.states, direction)
        by_slopes = 0 < length < self._trusted
        if not by_slopes and not self.check(now=True):
            return None
        here, longest = self.here, objective.space.longest(self.here.states, direction)
        longest = min(longest, self._trusted / length) if by_slopes else longest
        found = search_line(objective, here, direction, longest, self.noise, by_slopes=by_slopes)
        if not found:
            return None
        assert found.position
        if by_slopes:
            self.here, self._unchecked = found.position, self._unchecked + 1
        else:
            slope = objective.space.inner(here.states, here.gradient, direction)
            self._trusted = _FURTHER * found.rate * length
            self.arrive(found.position, here.cost + found.rate * (slope + found.slope) / 2)
        return found.rate

    def check(self, *, now: bool = False) -> bool:
        """Evaluate the cost if that is due. If it rose, go back and return False."""
        if self._unchecked < (1 if now else _CHECK_EVERY):
            return True
        there = self.here._replace(cost=self._objective.cost(self.here.states))
        if has_fallen := there.cost <= self._checked.cost + self.noise:
            self.arrive(there, self.here.cost)
        else:
            self.arrive(self._checked, float("inf"))
        return has_fallen

    def arrive(self, there: Position, expected_cost: float = float("inf")) -> None:
        fall = abs(there.cost - self._checked.cost)
        if abs(there.cost - expected_cost) > _PARABOLA * fall + self.noise:
            self._trusted = 0.0
        self.here, self._checked, self._unchecked = there, there, 0
        if there.cost <= self.best.cost + self.noise:
            self.best = there
