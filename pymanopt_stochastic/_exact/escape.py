"""Looking for a lower point, along a direction in which the cost is flat or curves down."""

import math

import numpy as np

from pymanopt_stochastic._exact.objective import Objective, Position
from pymanopt_stochastic._exact.smoothness import Smoothness
from pymanopt_stochastic._exact.space import Vector

#: The lengths that are tried: first, then where that overshoots, and to look beyond a plateau.
_FIRST, _SHORTER, _LONGER = 0.1, (1e-3, 1e-5), (1, 3, 10)
#: An entry is on a plateau if its curvature is under the first share of the largest, and its own
#: minimum is beyond the second distance.
_LOST, _ADRIFT = 1e-9, 1e-4


def way_down(
    objective: Objective, here: Position, smoothness: Smoothness, direction: Vector
) -> tuple[Vector, Position] | None:
    """A step along which the cost falls ever faster, and its end. It may begin flat, as x³ does."""
    space, states = objective.space, here.states
    unit = direction / (space.length(states, direction) or 1)
    slope = space.inner(states, here.gradient, unit)
    norm, gradient, noise = (
        math.sqrt(space.inner(states, vector, vector))
        for vector in (unit, here.gradient, smoothness.gradient_noise())
    )
    rounding = smoothness.cost_noise + objective.rounding(here.cost)
    longest = min(space.longest(states, unit), 1 if space.geometry.is_bounded else math.inf)
    has_risen = False
    for length in (_FIRST, *_SHORTER, *_LONGER):
        if length > longest or (length < _FIRST and not has_risen):
            continue
        # Along a curve on which the cost is constant, the gradient still turns.
        margin = 10 * norm * length * (noise + length * gradient)
        for step in (-length * unit, length * unit)[:: 1 if slope > 0 else -1]:
            there = objective.step(here, step)
            if not there or (rise := there.cost - here.cost) > rounding:
                has_risen = True
                continue
            change = objective.change(here, there.states, there.gradient)
            is_steeper = length <= _FIRST and space.inner(states, change, step) < -margin
            if is_steeper or rise < -10 * rounding - 2 * abs(slope) * length:
                return step, there
    return None


def plateau(here: Position, smoothness: Smoothness) -> Vector | None:
    """The gradient's entries that are lost beside the others, yet large for their own curvature.

    A mixture's component that is far from all the data has such entries.
    """
    curvature, slope = np.abs(smoothness.probe[1]), np.abs(here.gradient)
    is_lost = (curvature > 0) & (curvature < _LOST * curvature.max())
    if not (is_adrift := is_lost & (slope > _ADRIFT * curvature)).any():
        return None
    return np.where(is_adrift, here.gradient, 0) / slope[is_adrift].max()
