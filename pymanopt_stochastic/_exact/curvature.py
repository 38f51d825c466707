"""Newton's step, and the search for negative curvature, both by conjugate gradients.

The search solves `Hs = Hv` for a random v, so it knows its own error `v - s`. While every
curvature that it meets is positive, no part of that error along a negative or flat direction can
shrink. So an error that vanishes shows that there is no such direction. On the way it learns how
far a residual understates an error, which tells Newton's step when to stop.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from pymanopt_stochastic._exact.conjugate import ConjugateGradients
from pymanopt_stochastic._exact.space import Vector

#: The chance that the random vector holds too little of a direction for the search to see it.
_MISS = 1e-2
#: A direction is flat if its curvature is below this share of the usual one.
_FLAT = 1e-5
#: A residual within this many times the gradient's rounding error is nothing more.
_ROUNDING = 10
#: A long step is wanted to this share of its length, since the Hessian changes along it.
_DIGITS = 1e-4


class Search(NamedTuple):
    #: The most by which a correction understates an error. Infinite if there are flat directions.
    gain: float
    #: A direction that is flat or curves down, or None.
    suspect: Vector | None


class Newton(NamedTuple):
    step: Vector
    #: How far the exact step may lie from it. Infinite if the iteration did not settle.
    error: float
    #: A direction without positive curvature, or None.
    suspect: Vector | None = None
    #: Whether the gradient was no more than its own rounding error.
    is_rounding: bool = False


def search_curvature(
    solver: ConjugateGradients, probe: tuple[Vector, Vector], product_error: float, budget: int
) -> Search:
    space, states = solver.space, solver.states
    (error, product), flat, gains = probe, max(_FLAT, product_error), [1e-300]
    while True:
        truth, start = error, space.length(states, error)
        for iterate in solver.solve(product, budget):
            error = truth - iterate.solution
            length = space.length(states, error)
            if length <= _MISS / math.sqrt(space.size):
                return Search(max(*gains, 1.0), None)
            if iterate.obstacle is not None:
                return Search(math.inf, iterate.obstacle)
            correction = space.length(states, iterate.correction)
            if not correction or (gains[1:] and correction * gains[1] < flat * length):
                break
            gains.append(length / correction)
        # What is left is flat, or else is the error of the first product, and shrinks again.
        if length > start / 100:
            return Search(math.inf, error)
        product = solver.hessian(error)
        del gains[2:]


def newton_step(
    solver: ConjugateGradients,
    gradient: Vector,
    gain: float,
    noise: Callable[[], Vector],
    goal: float,
    budget: int,
) -> Newton:
    """Solve `Hs = -g` until the error is below `goal`, or the residual is only rounding."""
    space, states = solver.space, solver.states

    @cache
    def floors() -> tuple[float, float]:
        sizes = _sizes(solver, noise(), solver.precondition(noise()))
        return _ROUNDING * sizes[0], _ROUNDING * sizes[1]

    for count, iterate in enumerate(solver.solve(-gradient, budget)):
        step, residual, correction, _ = iterate
        rest = space.distance(states, correction)
        if rest * gain <= max(goal, _DIGITS * space.distance(states, step)):
            return Newton(step, rest * gain)
        if (count > 2 or gain == math.inf) and all(
            map(operator.le, _sizes(solver, residual, correction), floors())
        ):
            is_rounding = all(map(operator.le, _sizes(solver, gradient, step), floors()))
            return Newton(step, rest * (gain if gain < math.inf else 1), is_rounding=is_rounding)
    return Newton(step, math.inf, iterate.obstacle)


def _sizes(solver: ConjugateGradients, residual: Vector, correction: Vector) -> tuple[float, float]:
    """Each of these norms is blind to some directions, so a residual must be small in both."""
    return math.sqrt(residual @ residual), solver.space.length(solver.states, correction)
