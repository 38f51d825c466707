"""What the cost itself does along a ray, where its derivatives show no minimum.

It may fall, at a saddle. It may stay level or rise as a power of the distance, at a minimum with
a symmetry or of a higher order. Or it may be level only because a term has saturated.
"""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._problem.objective import NO_VALUE, Objective, Position
from pymanopt_stochastic._verdict.smoothness import Smoothness

#: The lengths at which a way down is sought: the first, and the others where that overshoots.
_LENGTHS = 0.1, 1e-3, 1e-5
#: The lengths at which the edge of a plateau is sought, each this many times the last.
_GROWTH = 4
_LADDER = [1e-3 * _GROWTH**power for power in range(8)]
#: A cost that rises faster than this power of the length has met an edge.
_HIGHEST_POWER = 7
#: A ray has left the level part once it has risen by this share of a random one's rise.
_WALL = 1e-4
_BISECTIONS = 30
#: Far enough above underflow for a cost and its slope to have all their digits.
_TINY = 1e-200

#: The states at a length along a ray, and its direction there.
Ray = Callable[[float], tuple[States, Vector]]


@dataclass
class Descending(Exception):
    """A ray leads to a lower position, which ends every check."""

    position: Position


class Course(enum.Enum):
    LEVEL = enum.auto()
    #: As a power of the distance from the point, or from an edge further on.
    RISING = enum.auto()
    #: It rises further on, and fades toward the point as e⁻ˣ does.
    FADING = enum.auto()


class _Rung(NamedTuple):
    length: float
    rise: float
    slope: float


class Rays:
    """Rays from one position. Each method raises `Descending` if it finds a way down."""

    def __init__(self, objective: Objective, here: Position, smoothness: Smoothness) -> None:
        self.objective, self.space = objective, objective.space
        self.here, self.smoothness = here, smoothness
        #: The cost's second derivative along a random ray.
        self.steepness = abs(self.space.inner(here.states, *smoothness.probe))
        terms = abs(here.cost) + self.steepness
        #: The cost's rounding error some way from the point.
        self.rounding = smoothness.cost_noise + objective.rounding(terms) + _TINY

    def unit(self, direction: Vector) -> Vector:
        return direction / (self.space.length(self.here.states, direction) or 1)

    def try_descent(self, direction: Vector) -> None:
        """See whether the cost falls ever faster along either end of a direction."""
        objective, here, unit = self.objective, self.here, self.unit(direction)
        inner, weights = partial(self.space.inner, here.states), self.space.weights(here.states)
        slope, noise = inner(here.gradient, unit), self.smoothness.gradient_noise(2)
        size, gradient_size, noise_size = (
            math.sqrt(inner(vector, vector))
            for vector in (unit / weights, here.gradient * weights, noise * weights)
        )
        for length in _LENGTHS:
            # Along a curve on which the cost is constant, the gradient still turns.
            margin = 10 * size * length * (noise_size + length * gradient_size)
            has_risen = False
            for step in (-length * unit, length * unit)[:: 1 if slope > 0 else -1]:
                there = objective.step(here, step)
                if not there or there.cost > here.cost + self.rounding:
                    has_risen = True
                    continue
                # A large constant in the cost hides its fall, but not the slope's.
                change = objective.change(here, there.states, there.gradient)
                if inner(change, step) < -margin or self._is_lower(there, slope, length):
                    raise Descending(there)
            if not has_risen:
                return

    def straight(self, direction: Vector) -> Course:
        space, states, unit = self.space, self.here.states, self.unit(direction)

        def ray(length: float) -> tuple[States, Vector]:
            end = space.move(states, length * unit)
            return end, space.carry(states, end, unit)

        longest = space.longest(states, unit)
        return self._follow(ray, [length for length in _LADDER if length <= longest])

    def scaling(self, direction: Vector) -> Course | None:
        """Through many orders of magnitude. None unless the direction scales entries by powers of
        one number, and that leaves the cost as it is.

        This finds a term that rounding has lost beside another, as in `a / (1 + b)` for a huge b.
        """
        objective, space, states = self.objective, self.space, self.here.states
        entries, reaches = space.entries(states)
        is_scaled = abs(entries) > objective.width * space.weights(states) * reaches
        if not (powers := space.xp.where(is_scaled, direction / entries, 0)).any():
            return None
        powers = (
            space.xp.round(2 * powers / abs(powers).max()) / 2
        )  # A formula's powers are simple.

        def ray(length: float) -> tuple[States, Vector]:
            scaled = entries * space.xp.exp(length * powers)
            return space.with_entries(states, scaled), scaled * powers

        if self._rung(ray, _LENGTHS[0]).rise > 10 * self.rounding:
            return None
        longest = -2.5 * math.log(objective.precision)  # Its square still does not underflow.
        return self._follow(ray, [longest / _GROWTH**power for power in (3, 2, 1, 0)])

    def _follow(self, ray: Ray, lengths: list[float]) -> Course:
        last = None
        for this in map(partial(self._rung, ray), lengths):
            if last:
                edge = max(last.rise, self.rounding) * _GROWTH**_HIGHEST_POWER
                if this.rise > edge:
                    if course := self._over_edge(ray, last, this, edge):
                        return course
                    break
            if this.rise > _WALL * self.steepness + self.rounding:
                return Course.RISING
            last = this
        has_risen = last and last.rise > self.objective.spacing * self.steepness + self.rounding
        return Course.RISING if has_risen else Course.LEVEL

    def _over_edge(self, ray: Ray, low: _Rung, high: _Rung, edge: float) -> Course | None:
        """How the cost passes a rise of `edge` between two rungs. None if it has no value there.

        A hinge of power p is gone after p of Newton's steps back, and e⁻ˣ is not.
        """
        for _ in range(_BISECTIONS):
            middle = self._rung(ray, (low.length + high.length) / 2)
            low, high = (low, middle) if middle.rise > edge else (middle, high)
        if high.rise == math.inf:
            return None
        back = min(3 * high.rise / high.slope, high.length) if high.slope > 0 else 0
        is_gone = self._rung(ray, high.length - back).rise < high.rise / 100
        return Course.RISING if is_gone else Course.FADING

    def _rung(self, ray: Ray, length: float) -> _Rung:
        try:
            states, onward = ray(length)
            there = self.objective.at(states)
        except NO_VALUE:
            return _Rung(length, math.inf, math.inf)
        here, inner = self.here, self.space.inner
        if self._is_lower(there, inner(here.states, here.gradient, ray(0)[1]), length):
            raise Descending(there)
        return _Rung(length, there.cost - here.cost, inner(states, there.gradient, onward))

    def _is_lower(self, there: Position, slope: float, length: float) -> bool:
        """By more than rounding, and than the slope that is left within the tolerance."""
        fall = self.here.cost - there.cost
        return fall > 10 * self.rounding * max(length, 1) + 2 * abs(slope) * length
