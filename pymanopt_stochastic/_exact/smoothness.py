"""What a few evaluations along a random line tell about the cost and its gradient.

They show a corner, a gradient that is not the cost's, and the rounding noise of both.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._exact.objective import Objective, Position
from pymanopt_stochastic._exact.space import Vector
from pymanopt_stochastic._run.state import StopReason

#: On a smooth cost, differences over a short and a long step agree within this share.
_SMOOTH = 0.1
#: A mismatch between cost and gradient is real if three widths agree on it within this share.
_STEADY = 0.15
#: The user's Hessian is used if it is within this share of the differences.
_RIGHT_HESSIAN = 1e-3


class Smoothness(NamedTuple):
    #: The step at which differences of gradients work, and their relative error.
    spacing: float
    error: float
    #: A random direction, and its Hessian product.
    probe: tuple[Vector, Vector]
    #: Gives one draw of the gradient's rounding error.
    gradient_noise: Callable[[], Vector]
    cost_noise: float
    trusts_hessian: bool


def measure_smoothness(objective: Objective, here: Position) -> Smoothness | StopReason:
    """Or the reason why no verdict can be given."""
    line = _Line(objective, here)
    # A feature of the cost may be far smaller than the point, so look closer before giving up.
    for spacing in (objective.spacing, objective.spacing**1.5):
        width = spacing / objective.precision**0.18
        near, far = line.end(spacing, with_cost=False), line.end(-width)
        if near and far:
            steepness = line.norm(far.product) + line.norm(here.gradient)
            if (error := line.norm(near.product - far.product) / (steepness or 1)) <= _SMOOTH:
                break
    else:
        return StopReason.NOT_SMOOTH
    if _disagree(line, width):
        return StopReason.WRONG_GRADIENT

    @cache
    def gradient_noise() -> Vector:
        """The second difference, less the cost's own third derivative."""
        back, ahead = line.end(-spacing, with_cost=False), line.end(width)
        if not (near and far and back and ahead):
            raise FloatingPointError("The cost has no value beside this point.")
        bend = near.product - back.product - (ahead.product - far.product) * (spacing / width)
        noise = bend * (spacing / math.sqrt(6)) + objective.precision * far.product
        return objective.space.project(here.states, noise)

    hessian = objective.given_hessian(here)
    direction, product = (
        objective.space.project(here.states, v) for v in (line.direction, near.product)
    )
    return Smoothness(
        spacing,
        error,
        (direction, product),
        gradient_noise,
        10 * (abs(far.mismatch) + objective.precision * abs(line.slope(far.product))),
        hessian is not None
        and line.norm(hessian(direction) - product) <= _RIGHT_HESSIAN * line.norm(product),
    )


class _End(NamedTuple):
    #: The gradient's change, over the step.
    product: Vector
    #: The cost's change, less what the trapezoid rule makes of the gradient.
    mismatch: float


class _Line:
    """It runs in every direction, as a wrong gradient may be what makes one seem flat."""

    def __init__(self, objective: Objective, here: Position) -> None:
        self.objective, self.here = objective.with_symmetries(), here
        self.direction = self.objective.space.random(here.states, objective.rng)
        self.end = cache(self._end)

    def slope(self, gradient: Vector) -> float:
        return self.objective.space.inner(self.here.states, gradient, self.direction)

    def norm(self, vector: Vector) -> float:
        return math.sqrt(abs(self.objective.space.inner(self.here.states, vector, vector)))

    def _end(self, step: float, with_cost: bool = True) -> _End | None:
        if not (
            there := self.objective.step(self.here, step * self.direction, with_cost=with_cost)
        ):
            return None
        change = self.objective.change(self.here, there.states, there.gradient)
        expected = step * self.slope(self.here.gradient + change / 2)
        return _End(change / step, there.cost - self.here.cost - expected)


def _disagree(line: _Line, width: float) -> bool:
    """Rounding fades as the line grows, and the cost's own bends grow. A wrong gradient stays."""
    here, far = line.here, line.end(-width)
    assert far
    curvature = abs(line.slope(far.product))
    # The line itself is curved, which adds the gradient to the cost's second derivative.
    curving = 0.01 * curvature + 4 * line.norm(here.gradient) * line.norm(line.direction)
    rounding = 10 * line.objective.precision * abs(here.cost)
    if abs(far.mismatch) <= curving * width**2 / 200 + rounding:
        return False
    first, is_suspect = None, np.array([True, True])
    for step in (width, 4 * width, 16 * width):
        if not ((ahead := line.end(step)) and (behind := line.end(-step))):
            return False
        # The errors of the first derivative, by Simpson's rule, and of the second.
        simpson = line.slope(ahead.product - behind.product) * step / 12
        errors = np.array(
            [
                (ahead.mismatch - behind.mismatch) / (2 * step) + simpson,
                (ahead.mismatch + behind.mismatch) / step**2,
            ]
        )
        if first is None:
            first, is_suspect = errors, np.abs(errors) > [curvature * step**2, curving]
        is_suspect &= np.abs(errors - first) < _STEADY * np.abs(first)
        if not is_suspect.any():
            return False
    return True
