"""AdaptiveSGD's preconditioner on orthonormal matrices, which needs only small matrices.

A gradient at an orthonormal P is `D + PΩ`, with a normal part D and a skew part Ω. With H the
running mean of their squares, the direction is

    D H^(-1/2) + P S,        S_ij = Ω_ij / √((h_i + h_j) / 2)  on the axes of H

The first term is one side of Shampoo (Gupta, Koren and Singer, 2018). An entry of Ω turns two axes
at once, so it is scaled by both, and each axis answers for its share of that entry's square. h is
Ω's own part of H: beside a noisy D, the columns would otherwise never find their order.

The dense and the sparse step share this, on the arrays of any library.
"""

import math
from typing import NamedTuple

from pymanopt_stochastic._arrays import Array, at_least, dot, identity_like, namespace
from pymanopt_stochastic._geometry.trees import adjoint, skew

#: Step t's square has the weight `t ** -FORGETTING` in H, as in Adafactor (Shazeer and Stern,
#: 2018). H then follows the quick changes at first, and later no one batch biases its own step.
FORGETTING = 0.5
#: H's eigenvalues count as at least this share of the largest, since H can be singular.
EIGENVALUE_FLOOR = 1e-11
#: The skew part's share of H counts as at least this, since in many costs it is only rounding.
SKEW_FLOOR = 1e-4
#: The steps for which one inverse root serves, unless it would make a step too long.
REFRESH_EVERY = 8
#: Too long is this many times the rate, in root mean square over the columns.
LONGEST_STEP = 2


class Moments(NamedTuple):
    """`DᵀD` and Ω, of the gradient over `scale`, which keeps the squares clear of overflow."""

    outer: Array
    skew_part: Array
    scale: float


class Scaling(NamedTuple):
    """The direction `D right_factor + P skew_part`, where D is the gradient's own."""

    right_factor: Array
    skew_part: Array


class SecondMoment(NamedTuple):
    """What the rule remembers about an orthonormal factor."""

    steps: int
    #: The gradient is measured in this unit, so that its square is clear of overflow.
    unit: float
    #: H, and Ω's part of it.
    mean: Array
    skew_mean: Array
    #: At the last refresh: H's eigenvectors, Ω's mean square on each, and H's inverse root.
    axes: Array
    values: Array
    inverse_root: Array


def adaptive_scaling(
    moments: Moments, memory: SecondMoment | None
) -> tuple[Scaling, SecondMoment | None]:
    outer, skew_part, scale = moments
    if not math.isfinite(size := dot(outer, outer) + dot(skew_part, skew_part)):
        raise FloatingPointError("The gradient is NaN or infinite.")
    if memory is None:
        if not size:
            return Scaling(outer, skew_part), None
        one = identity_like(outer) + 0 * outer
        memory = SecondMoment(0, scale, outer, outer, one, 1 + 0 * one[..., 0].real, one)
    steps, unit, mean, skew_mean, axes, values, root = memory
    outer, skew_part = outer * (scale / unit) * (scale / unit), skew_part * (scale / unit)

    turns = adjoint(axes) @ skew_part @ axes / _pair_means(values) ** 0.5
    shared = turns * values[..., None, :] ** 0.5 @ adjoint(axes)
    weight, skew_square = (steps + 1) ** -FORGETTING, adjoint(shared) @ shared
    mean = mean + weight * (outer + skew_square - mean)
    skew_mean = skew_mean + weight * (skew_square - skew_mean)
    length = dot(root, outer @ root) + dot(turns, turns)
    is_due = steps < REFRESH_EVERY or steps % REFRESH_EVERY == 0
    if is_due or length > LONGEST_STEP**2 * math.prod(values.shape):
        axes, values, root = _refreshed(mean, skew_mean)
        turns = adjoint(axes) @ skew_part @ axes / _pair_means(values) ** 0.5
    scaling = Scaling(root / unit, skew(axes @ turns @ adjoint(axes)))
    return scaling, SecondMoment(steps + 1, unit, mean, skew_mean, axes, values, root)


def _refreshed(mean: Array, skew_mean: Array) -> tuple[Array, Array, Array]:
    xp = namespace(mean)
    values, axes = xp.linalg.eigh(mean)
    largest = xp.max(abs(values), axis=-1, keepdims=True)  # Of each matrix in a stack.
    floor = EIGENVALUE_FLOOR * at_least(largest, EIGENVALUE_FLOOR * float(largest.max()))
    root = axes / xp.maximum(values, floor)[..., None, :] ** 0.5 @ adjoint(axes)
    of_skew = (axes.conj() * (skew_mean @ axes)).sum(-2).real
    return axes, xp.maximum(of_skew, xp.maximum(SKEW_FLOOR * values, floor)), root


def _pair_means(values: Array) -> Array:
    return (values[..., :, None] + values[..., None, :]) / 2
