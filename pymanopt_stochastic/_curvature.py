"""Measuring how fast a batch's gradient changes around a point."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pymanopt import manifolds
from scipy import sparse

from ._geometry import Geometry, as_tangent_vector
from ._rule import BatchGradient
from ._trees import Point, TangentVector, leaves

_SHORT_MOVE = 1e-3
_POWER_STEPS = 4
_BOUNDED = (
    manifolds.ComplexCircle,
    manifolds.ComplexGrassmann,
    manifolds.Grassmann,
    manifolds.Oblique,
    manifolds.SpecialOrthogonalGroup,
    manifolds.Sphere,
    manifolds.Stiefel,
    manifolds.UnitaryGroup,
)


class Probe(NamedTuple):
    """One batch's gradient, and the point around which to measure it."""

    geometry: Geometry
    point: Point
    gradient: BatchGradient
    #: False where each call of the gradient may be a fresh sample.
    repeatable: bool = True


def measure(probe: Probe) -> tuple[float, float] | None:
    """The curvature down the gradient, and the gradient's norm. None if that is 0 or not finite."""
    geometry, point, gradient, repeatable = probe
    try:
        here = gradient(point)
    except FloatingPointError:
        return None
    norm = geometry.norm(point, here)
    if not 0 < norm < math.inf:
        return None

    def carried(start: Point, vector: TangentVector) -> TangentVector:
        parts = geometry.map(_carry, start, point, vector)
        return as_tangent_vector(geometry.manifold, point, parts)

    def secant(direction: TangentVector, distance: float) -> tuple[float, TangentVector]:
        """The gradient's rate of change along a direction, and the direction of that change."""
        # At an optimum the direction is rounding error, which need not be tangent.
        move = carried(point, direction * (distance / geometry.norm(point, direction)))
        try:
            there = geometry.retract(point, move)
            change = carried(there, gradient(there)) - here
        except (FloatingPointError, np.linalg.LinAlgError):
            return 0.0, direction
        rate = geometry.norm(point, change) / distance
        return (rate, change) if 0 < rate < math.inf else (0.0, direction)

    # Two noisy gradients differ even at one point, and a short move would magnify that.
    is_noisy = not repeatable and geometry.norm(point, gradient(point) - here) > 1e-6 * norm
    curvature, direction = secant(-here, 1.0 if is_noisy else _SHORT_MOVE)

    size = max(1.0, math.hypot(*(np.linalg.norm(part) for part in leaves(point))))
    reach = norm / max(curvature, norm / size)
    if reach > 0.5:
        # The start may lie where the cost happens to be straight, so look as far as a step goes.
        curvature = max(curvature, secant(-here, reach)[0])
    is_bounded = all(isinstance(factor, _BOUNDED) for factor in geometry.factors)
    if not is_noisy and (reach < 0.1 or not is_bounded):
        # Steps that suit the gradient's direction can be unstable along a steeper one. That does
        # harm near an optimum, or where nothing bounds the point. Power iteration finds it.
        for _ in range(_POWER_STEPS):
            steepest, direction = secant(direction, _SHORT_MOVE)
        curvature = max(curvature, steepest * (1.0 if is_bounded else 1.5))
    if is_bounded:
        # A step of 2/L should go at most a third of the point's length: beyond that the manifold
        # itself has turned, and the measurement says little.
        return max(curvature, 6 * norm / size), norm
    # A linear cost has no curvature. Let the first step be about as long as the point is.
    return (curvature if curvature * size > 1e-9 * norm else norm / size), norm


def compressed_probe(
    rows: Any, projected: np.ndarray, slope: Callable[[np.ndarray], np.ndarray], retraction: str
) -> Probe:
    """The probe for sparse rows B, in a space whose size does not depend on the vocabulary.

    The gradient and the moves along it stay in the span of Bᵀ and P. Any vectors with the same
    inner products therefore give the same curvature, and their Gram matrix yields short ones.
    """
    count, width = projected.shape
    rows = sparse.csr_array(rows, dtype=float)
    overlaps = rows @ rows.T
    scale = math.sqrt(overlaps.max()) or 1.0
    gram = np.block(
        [[overlaps.toarray() / scale**2, projected / scale], [projected.T / scale, np.eye(width)]]
    )
    values, vectors = np.linalg.eigh(gram)
    short = vectors * np.sqrt(np.maximum(values, 0))
    short_rows, point = scale * short[:count], short[count:].T
    manifold = manifolds.Stiefel(*point.shape)
    return Probe(
        Geometry(manifold, retraction),
        point,
        lambda x: manifold.projection(x, short_rows.T @ slope(short_rows @ x)),
    )


def _carry(factor: Any, start: Point, end: Point, vector: TangentVector) -> TangentVector:
    try:
        return factor.transport(start, end, vector)
    except NotImplementedError:
        return factor.projection(end, vector)
