"""Measuring how fast a batch's gradient changes around a point."""

import math

import numpy as np

from pymanopt_stochastic._geometry.trees import TangentVector, length
from pymanopt_stochastic._run.stepper import Probe

# These three are shares of the point's own length.
_SHORT_MOVE = 1e-3
_NEAR_AN_OPTIMUM = 0.03
_LONGEST_FIRST_STEP = 1 / 3
_POWER_STEPS = 4
# Where nothing bounds the point an unstable step overflows, so allow for curvature that grows.
_UNBOUNDED_MARGIN = 1.5


def measure(probe: Probe) -> tuple[float, float] | None:
    """The curvature L for which 2/L is a good rate, and the gradient's norm.

    None where the gradient is 0 or not finite.
    """
    geometry, point, gradient, repeatable = probe
    try:
        here = gradient(point)
    except FloatingPointError:
        return None
    norm = geometry.norm(point, here)
    if not 0 < norm < math.inf:
        return None
    size = geometry.radius(point) if geometry.is_bounded else length(point)
    size = size if size > 1e-6 else 1.0

    # Two noisy gradients differ even at one point, and a short move would magnify that.
    is_noisy = not repeatable and geometry.norm(point, gradient(point) - here) > 1e-6 * norm
    move = max(size, 1.0) / 2 if is_noisy else _SHORT_MOVE * size
    curvature, direction = _secant(probe, here, -here, move)

    reach = norm / max(curvature, norm / size)
    if reach > size / 2 or not geometry.is_bounded:
        # The start may lie where the cost happens to be straight, so look as far as a step goes.
        curvature = max(curvature, _secant(probe, here, -here, reach)[0])
    if not is_noisy and (reach < _NEAR_AN_OPTIMUM * size or not geometry.is_bounded):
        # Steps that suit the gradient's direction can be unstable along a steeper one, which
        # power iteration finds. Far from the optimum of a bounded problem, that does no harm.
        if not geometry.is_bounded:  # The gradient may hold no trace of that direction.
            direction = geometry.random_vector(point, np.random.default_rng(0))
        for _ in range(_POWER_STEPS):
            steepest, direction = _secant(probe, here, direction, move)
        curvature = max(curvature, steepest * (1 if geometry.is_bounded else _UNBOUNDED_MARGIN))
    if geometry.is_bounded:
        # Over a longer step the manifold itself turns, and the measurement says little.
        return max(curvature, 2 * norm / (_LONGEST_FIRST_STEP * size)), norm
    is_linear = curvature * size < 1e-9 * norm
    return (norm / size if is_linear else curvature), norm


def _secant(
    probe: Probe, here: TangentVector, direction: TangentVector, distance: float
) -> tuple[float, TangentVector]:
    """The gradient's rate of change along a direction, and the direction of that change."""
    geometry, point = probe.geometry, probe.point
    # At an optimum the direction is rounding error, which need not be tangent.
    move = geometry.carry(point, point, direction * (distance / geometry.norm(point, direction)))
    try:
        there = geometry.retract(point, move)
        change = geometry.carry(there, point, probe.gradient(there)) - here
    except (FloatingPointError, np.linalg.LinAlgError):
        return 0.0, direction
    rate = geometry.norm(point, change) / distance
    return (rate, change) if 0 < rate < math.inf else (0.0, direction)
