"""A step that meets Wolfe's conditions, judged by slopes where rounding hides the cost's fall.

Near a minimum the cost is level to the last digit, long before the gradient is. There a parabola
through two slopes tells the fall instead (Hager and Zhang, 2005).
"""

from typing import NamedTuple

from pymanopt_stochastic._geometry.space import Vector
from pymanopt_stochastic._problem.objective import Objective, Position

#: The cost must fall by this share of what its slope promises, and the slope flatten to this.
_FALL, _FLATTER = 1e-4, 0.9
_TRIALS, _GROWTH = 20, 4


class Trial(NamedTuple):
    rate: float
    cost: float
    slope: float
    position: Position | None


def search_line(
    objective: Objective, here: Position, direction: Vector, noise: float
) -> Trial | None:
    """The new position and its multiple of `direction`, or None if the cost does not fall."""
    space = objective.space
    slope = space.inner(here.states, here.gradient, direction)
    length = space.length(here.states, direction)
    if not slope < 0 < length:
        return None
    longest = space.longest(here.states, direction)
    low, high, rate = Trial(0, here.cost, slope, None), None, min(1, longest, 1e3 / length)
    for _ in range(_TRIALS):
        trial = _try(objective, here, direction, rate)
        if abs(trial.cost - here.cost) <= noise:
            has_fallen = trial.slope <= (2 * _FALL - 1) * slope
        else:
            has_fallen = trial.cost <= min(here.cost + _FALL * rate * slope, low.cost)
        if trial.position and has_fallen and (trial.slope >= _FLATTER * slope or rate >= longest):
            return trial
        low, high = (trial, high) if has_fallen else (low, trial)
        if high and (high.rate - low.rate) * length < objective.precision:
            break
        rate = _between(low, high, noise) if high else min(_beyond(low, slope), longest)
    return low if low.position and low.cost < here.cost - noise else None


def _try(objective: Objective, here: Position, direction: Vector, rate: float) -> Trial:
    space = objective.space
    if not (there := objective.step(here, rate * direction)):
        return Trial(rate, float("inf"), float("inf"), None)
    onward = space.carry(here.states, there.states, direction)
    slope = space.inner(there.states, there.gradient, onward)
    return Trial(rate, there.cost, slope, there)


def _beyond(low: Trial, first_slope: float) -> float:
    """Where the slope would reach 0, if it is rising at all."""
    rise = low.slope - first_slope
    return low.rate * (min(-first_slope / rise, 100) if rise > 0 else _GROWTH)


def _between(low: Trial, high: Trial, noise: float) -> float:
    """The lowest point of a parabola, kept clear of the ends."""
    width = high.rate - low.rate
    excess = high.cost - low.cost - low.slope * width
    bend = 2 * excess / width if excess > 10 * noise else high.slope - low.slope
    share = -low.slope / bend if high.position and bend > 0 else 0.25
    return low.rate + width * min(max(share, 0.1 if low.rate else 0.01), 0.9)
