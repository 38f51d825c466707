"""Measuring a problem's curvature at the start, which gives ``step_size="auto"`` its scale."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from pymanopt.manifolds import Stiefel
from scipy import sparse

from ._geometry import Geometry, as_tangent_vector
from ._rule import BatchGradient
from ._trees import Point, TangentVector, leaves

_PROBES = 5
_MAX_TRIES = 50
_SHORT_MOVE = 1e-3


class Probe(NamedTuple):
    """One batch's gradient, and the point around which to measure it."""

    geometry: Geometry
    point: Point
    gradient: BatchGradient


def measure(probes: Iterable[Probe], *, repeatable: bool) -> tuple[float, float]:
    """The mean curvature and gradient norm, over the first few batches that have a gradient.

    Both scale with the cost. Where no batch has a gradient there is no scale, and both are 1.
    """
    attempts = (_measure(probe, repeatable) for probe in itertools.islice(probes, _MAX_TRIES))
    found = list(itertools.islice(filter(None, attempts), _PROBES))
    if not found:
        return 1.0, 1.0
    curvature, gradient_norm = np.mean(found, axis=0).tolist()
    return curvature, gradient_norm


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
    manifold = Stiefel(*point.shape)
    return Probe(
        Geometry(manifold, retraction),
        point,
        lambda x: manifold.projection(x, short_rows.T @ slope(short_rows @ x)),
    )


def _measure(probe: Probe, repeatable: bool) -> tuple[float, float] | None:
    geometry, point, gradient = probe
    try:
        here = gradient(point)
        norm = geometry.norm(point, here)
        if not 0 < norm < math.inf:
            return None
        # At an optimum the gradient is rounding error, which need not be tangent.
        down = geometry.map(_carry, point, point, here / -norm)
        down = as_tangent_vector(geometry.manifold, point, down)

        def secant(distance: float) -> float:
            there = geometry.retract(point, distance * down)
            back = geometry.map(_carry, there, point, gradient(there))
            change = as_tangent_vector(geometry.manifold, point, back) - here
            return geometry.norm(point, change) / distance

        # Two noisy gradients differ even at one point, and a short move would magnify that.
        noisy = not repeatable and geometry.norm(point, gradient(point) - here) > 1e-6 * norm
        curvature = secant(1.0 if noisy else _SHORT_MOVE)
    except FloatingPointError:
        return None
    if not math.isfinite(curvature):
        return None
    # The start may lie where the cost happens to be straight, so look as far as a step would go.
    size = max(1.0, math.hypot(*(np.linalg.norm(part) for part in leaves(point))))
    reach = norm / max(curvature, norm / size)
    if reach > 0.5:
        with contextlib.suppress(FloatingPointError):
            farther = secant(reach)
            curvature = farther if curvature < farther < math.inf else curvature
    return (curvature if curvature * size > 1e-9 * norm else norm / size), norm


def _carry(factor: Any, start: Point, end: Point, vector: TangentVector) -> TangentVector:
    try:
        return factor.transport(start, end, vector)
    except NotImplementedError:
        return factor.projection(end, vector)
