"""Newton's step, and the search for negative curvature, both by conjugate gradients.

The search solves `Hs = Hv` for a random v, so it knows its own error `v - s`. While every
curvature that it meets is positive, no part of that error along a negative or flat direction can
shrink. So an error that vanishes shows that there is no such direction. On the way it learns how
far a residual understates an error, which tells Newton's step when to stop.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._exact.conjugate import ConjugateGradients
from pymanopt_stochastic._exact.space import Vector

#: The chance that the random vector holds too little of a direction for the search to see it.
_MISS = 1e-2
#: Beside flat directions the gain is unknown. An error is taken to be this many corrections.
_FLAT_GAIN = 1e3
#: A direction without positive curvature is not flat if its product has this share of the usual.
_DOWNWARD = 0.03
#: A residual within this many times the gradient's rounding error is nothing more.
_ROUNDING = 10
#: A long step is wanted to this share of its length, since the Hessian changes along it.
_DIGITS = 1e-4
#: A solve that has reached rounding may take as many products again, and this many more.
_TIGHTENING = 10


class Search(NamedTuple):
    #: The most by which a correction understates an error. Infinite if there are flat directions.
    gain: float
    #: A direction that is flat or curves down, or None.
    suspect: Vector | None
    #: False if the suspect curves down, or if the products ran out before that was clear.
    is_flat: bool = True


class Newton(NamedTuple):
    step: Vector
    #: How far the exact step may lie from it. Infinite if the iteration did not settle.
    error: float
    #: A direction without positive curvature, or None.
    suspect: Vector | None = None
    #: Whether the gradient was no more than its own rounding error.
    is_rounding: bool = False


def search_curvature(
    solver: ConjugateGradients, probe: tuple[Vector, Vector], flat: float, budget: int
) -> Search:
    """`probe` is a random vector and its product. `flat` is the least curvature that products can
    resolve, as a share of the usual one.
    """
    space, states, (error, product) = solver.space, solver.states, probe
    # No error can be told from a flat direction once it is understated by more than this.
    first = space.length(states, solver.precondition(product))
    usual = first / (space.length(states, error) or 1)
    most = 1 / usual / flat if usual else 0
    while True:
        truth, gain = error, 1.0
        for iterate in solver.solve(product, budget):
            error = truth - iterate.solution
            length, correction = (space.length(states, v) for v in (error, iterate.correction))
            if length <= _MISS / math.sqrt(space.size):
                return Search(gain, None)
            if iterate.obstacle is not None:
                is_flat = _is_flat(solver, iterate.obstacle, usual)
                return Search(math.inf, iterate.obstacle, is_flat)
            if length >= most * correction:
                break
            gain = max(gain, length / correction)
        else:
            return Search(math.inf, error, is_flat=False)
        # What is left is flat, or else is the error of the first product, and shrinks again.
        if length > space.length(states, truth) / 100:
            return Search(math.inf, error)
        product = solver.hessian(error)


def _is_flat(solver: ConjugateGradients, direction: Vector, usual: float) -> bool:
    """Whether a direction's want of curvature may be only the products' error."""
    length, states = solver.space.length, solver.states
    image = solver.precondition(solver.hessian(direction))
    return length(states, image) <= _DOWNWARD * usual * length(states, direction)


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

    def sizes(residual: Vector, correction: Vector) -> np.ndarray:
        """Each of these norms is blind to some directions, so a residual must be small in both."""
        return np.array([math.sqrt(residual @ residual), space.length(states, correction)])

    def is_rounding(residual: Vector, correction: Vector) -> bool:
        return bool(np.all(sizes(residual, correction) <= floors()))

    floors = cache(lambda: _ROUNDING * sizes(noise(), solver.precondition(noise())))
    best, least = np.zeros(space.size), math.inf
    rounded, last_count = None, math.inf
    for count, iterate in enumerate(solver.solve(-gradient, budget)):
        step, residual, correction, _ = iterate
        rest = space.distance(states, correction)
        if rest < least:
            best, least = step, rest
        if rest * gain <= max(goal, _DIGITS * space.distance(states, step)):
            return Newton(step, rest * gain)
        # Measuring the noise takes two passes, which a quick solve does without.
        if not rounded and (count > 2 or gain == math.inf) and is_rounding(residual, correction):
            error = rest * (gain if gain < math.inf else _FLAT_GAIN)
            rounded = Newton(step, error, is_rounding=is_rounding(gradient, step))
            # Where only the bound on the error keeps a short step from a verdict, tighten it.
            is_short = gain < math.inf and space.distance(states, step) <= goal
            last_count = 2 * count + _TIGHTENING if is_short and not rounded.is_rounding else count
        if count >= last_count:
            break
    # The last steps of a solve that does not settle have run off along flat directions.
    return rounded or Newton(best, math.inf, iterate.obstacle)
