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
#: The line widens, up to a limit, until an error that moves the minimum this far would show.
_HIDDEN, _WIDEST = 1e-7, 1e-3
#: The user's Hessian is used if it is within this share of the differences.
_RIGHT_HESSIAN = 1e-3
#: A direction that was left out as a symmetry may hold this share of a Hessian product.
_SYMMETRIC = 1e-4


class FalseSymmetry(Exception):
    """The cost depends on a direction that it seemed to ignore near the start, or on a sample."""


class Smoothness(NamedTuple):
    #: The step at which differences of gradients work.
    spacing: float
    #: A random direction, and its Hessian product.
    probe: tuple[Vector, Vector]
    #: Gives one draw of the gradient's rounding error.
    gradient_noise: Callable[[], Vector]
    cost_noise: float
    trusts_hessian: bool


def measure_smoothness(objective: Objective, here: Position) -> Smoothness | StopReason:
    """Or the reason why no verdict can be given."""
    line = _Line(objective, here)
    if not (spacing := _working_spacing(objective, line)):
        return StopReason.NOT_SMOOTH
    width = _width(objective, spacing)
    near, far = line.end(spacing, with_cost=False), line.end(-width)
    assert near
    assert far
    if _disagree(line, width):
        return StopReason.WRONG_GRADIENT

    if objective.space.geometry.manifold.dim and not (here.gradient.any() or far.product.any()):
        return StopReason.FLAT

    @cache
    def gradient_noise() -> Vector:
        """The second difference, less the cost's own third derivative."""
        back, ahead = line.end(-spacing, with_cost=False), line.end(width)
        if not (back and ahead):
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
        (direction, product),
        gradient_noise,
        10 * (abs(far.mismatch) + objective.precision * abs(line.slope(far.product))),
        hessian is not None
        and line.norm(hessian(direction) - product) <= _RIGHT_HESSIAN * line.norm(product),
    )


def _working_spacing(objective: Objective, line: "_Line") -> float | None:
    """A feature of the cost may be far smaller than the point, so this looks twice."""
    here, curvatures = line.here, []
    for spacing in (objective.spacing, objective.spacing**1.5):
        near, far = line.end(spacing, with_cost=False), line.end(-_width(objective, spacing))
        if not (near and far):
            continue
        steepness, slope = line.norm(far.product), line.norm(here.gradient)
        left_out = line.norm(far.product - objective.space.project(here.states, far.product))
        if objective.has_symmetries and left_out > (_SYMMETRIC + spacing) * steepness + 10 * slope:
            raise FalseSymmetry
        if line.norm(near.product - far.product) <= _SMOOTH * (steepness + slope):
            return spacing
        curvatures += [steepness, line.norm(near.product)]
    # At a corner the shorter steps show more curvature. On x⁴ they show far less.
    is_smooth = len(curvatures) == 4 and max(curvatures[1:]) < _SMOOTH * curvatures[0]
    return objective.spacing if is_smooth else None


def _width(objective: Objective, spacing: float) -> float:
    """A longer step, over which the cost itself changes by more than its rounding."""
    return spacing / objective.precision**0.18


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
        there = self.objective.step(self.here, step * self.direction, with_cost=with_cost)
        if there is None:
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
    if rounding > _HIDDEN * curvature * width:  # A large constant in the cost would hide an error.
        width = max(width, min(rounding / (_HIDDEN * curvature or 1), _WIDEST))
    elif abs(far.mismatch) <= curving * width**2 / 200 + rounding:
        return False
    if (first := _errors(line, width)) is None:
        return False
    allowed = curvature * width**2 + rounding / width, curving + rounding / width**2
    is_suspect = np.abs(first) > allowed
    for factor in (4, 16):
        if not is_suspect.any() or (errors := _errors(line, factor * width)) is None:
            return False
        is_suspect &= np.abs(errors - first) < _STEADY * np.abs(first)
    return bool(is_suspect.any())


def _errors(line: _Line, width: float) -> np.ndarray | None:
    """The cost's first two derivatives, less the gradient's. None if the line meets a corner."""
    if not ((ahead := line.end(width)) and (behind := line.end(-width))):
        return None
    bend, mean = ahead.product - behind.product, (ahead.product + behind.product) / 2
    if line.norm(bend) > line.norm(mean) + line.norm(line.here.gradient):
        return None
    simpson = line.slope(bend) * width / 12  # What Simpson's rule adds to the trapezoid's.
    odd, even = ahead.mismatch - behind.mismatch, ahead.mismatch + behind.mismatch
    return np.array([odd / (2 * width) + simpson, even / width**2])
