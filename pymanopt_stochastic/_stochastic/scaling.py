"""AdaptiveSGD's direction on each family of manifolds. Each function gives a new memory too."""

import math
from functools import partial, singledispatch
from typing import Any

import numpy as np

from pymanopt_stochastic._arrays import hypot, in_double
from pymanopt_stochastic._geometry.euclidean import Euclidean, MatrixFactor
from pymanopt_stochastic._geometry.family import Family
from pymanopt_stochastic._geometry.fixed_rank import FixedRank
from pymanopt_stochastic._geometry.generalized import Generalized
from pymanopt_stochastic._geometry.orthonormal import Orthonormal
from pymanopt_stochastic._geometry.positive import Positive
from pymanopt_stochastic._geometry.trees import (
    Point,
    TangentVector,
    adjoint,
    divided,
    magnitude,
    norms,
)
from pymanopt_stochastic._sparse.moments import FORGETTING, Moments, adaptive_scaling
from pymanopt_stochastic._stochastic.entrywise import RELATIVE_RATE, SIZE_DECAY, entrywise_direction
from pymanopt_stochastic._stochastic.momentum import smoothed_direction

#: The most by which a small entry of `Positive` outpaces a large one.
_MOST_HASTE = 3

Scaled = tuple[TangentVector, Any]


@singledispatch
def scaled(factor: Family, point: Point, gradient: TangentVector, memory: Any) -> Scaled:
    """Each piece of the gradient over its running root mean square."""
    steps, root, size = memory or (0, 0.0, 0.0)
    share, newest = (steps + 1) ** -FORGETTING, factor.piece_norms(point, gradient)
    pieces = math.prod(getattr(newest, "shape", ()))
    root = hypot(math.sqrt(1 - share) * root, math.sqrt(share * pieces) * newest)
    size = max(factor.radius(point), SIZE_DECAY * size)
    reach = (size or math.sqrt(factor.manifold.dim)) * (1 if factor.is_bounded else RELATIVE_RATE)
    return divided(gradient, root) * reach, (steps + 1, root, size)


@scaled.register(Euclidean)
@scaled.register(MatrixFactor)
def _entrywise(factor: Family, point: Point, gradient: TangentVector, memory: Any) -> Scaled:
    return entrywise_direction(point, gradient, memory)


@scaled.register
def _positive(factor: Positive, point: Point, gradient: TangentVector, memory: Any) -> Scaled:
    """Small entries change by a larger share, or noise would sink them beyond recall."""
    direction, memory = scaled.dispatch(Family)(factor, point, gradient, memory)
    return direction * np.clip(np.sqrt(point.mean() / point), 1, _MOST_HASTE), memory


@scaled.register
def _fixed_rank(factor: FixedRank, point: Point, gradient: TangentVector, memory: Any) -> Scaled:
    """The rule for free arrays, as the mean of a step of `u s` and a step of `v s`.

    Their columns flip and swap from step to step, so a whole row counts as one entry.
    """
    (u, s, vt), (left, middle, right) = point, gradient
    factors = np.vstack([u, vt.T]) * s
    slopes = np.vstack([left + u @ middle, right + vt.T @ middle.T])
    direction, memory = entrywise_direction(factors, slopes, memory, partial(norms, axis=1))
    left, right = np.split(direction / 2, [len(u)])
    within_left, within_right = u.T @ left, vt @ right
    parts = left - u @ within_left, within_left + within_right.T, right - vt.T @ within_right
    return type(gradient)(*parts), memory


@scaled.register
def _orthonormal(factor: Orthonormal, point: Point, gradient: TangentVector, memory: Any) -> Scaled:
    (normal, skew_part), scale = factor.split(point, gradient), magnitude(gradient) or 1.0
    small, skew_part = in_double(normal) / scale, in_double(skew_part) / scale
    scaling, memory = adaptive_scaling(Moments(adjoint(small) @ small, skew_part, scale), memory)
    normal = small @ (scaling.right_factor * scale)
    return factor.join(in_double(point), normal, scaling.skew_part), memory


@scaled.register
def _generalized(factor: Generalized, point: Point, gradient: TangentVector, memory: Any) -> Scaled:
    root = factor.root
    direction, memory = scaled(factor.whitened, root.times(point), root.times(gradient), memory)
    return root.solve(direction), memory


@singledispatch
def scaled_mean(
    factor: Family, point: Point, gradient: TangentVector, momentum: float, memory: Any
) -> Scaled:
    """`scaled`, on the gradient's running mean."""
    last_point, velocity, memory = memory or (point, 0 * gradient, None)
    velocity = momentum * factor.carry(last_point, point, velocity) + (1 - momentum) * gradient
    direction, memory = scaled(factor, point, velocity, memory)
    return direction, (point, velocity, memory)


@scaled_mean.register
def _orthonormal_mean(
    factor: Orthonormal, point: Point, gradient: TangentVector, momentum: float, memory: Any
) -> Scaled:
    normal, skew_part, memory = smoothed_direction(*factor.split(point, gradient), momentum, memory)
    return factor.join(point, normal, skew_part), memory
