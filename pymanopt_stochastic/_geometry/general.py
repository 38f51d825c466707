"""Any manifold, through Pymanopt's public methods. The other families improve on this one."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic._geometry.charts import Chart
from pymanopt_stochastic._geometry.trees import (
    Point,
    TangentVector,
    as_array,
    leaves,
    length,
    magnitude,
    shapes,
    tree_map,
)

# Between this and its inverse, the squares in a norm neither underflow nor overflow in float32.
_SAFE_NORM = 1e-12

REAL_ANSWER = (
    "{} is complex, but '{}' is real, so the answer will be the best real point. For a complex "
    "one, use a complex manifold, such as ComplexStiefel or ComplexGrassmann."
)


class Family:
    """One factor of a manifold: its start, its retraction, its size and its preconditioner."""

    #: Whether the manifold is compact, so that lengths on it are radians.
    is_bounded = False
    #: Whether each entry is a coordinate of its own.
    is_entrywise = False
    #: Whether a point is one basis of a subspace, as `ProjectionProblem` needs.
    projects_rows = False
    #: Whether turning such a basis within its span gives another point.
    spins = False
    #: Whether Pymanopt's own conversion of a Euclidean gradient is wrong.
    mends_gradient = False
    #: Whether Pymanopt's Euclidean Hessian takes this manifold's tangent vectors.
    has_hessian = True
    #: The name of the retraction, if it is one of ours.
    retraction: str | None = None

    def __init__(self, manifold: Manifold) -> None:
        self.manifold = manifold

    def choose_retraction(self, name: str) -> bool:
        """Use one of our retractions, and say whether it fits this manifold."""
        return False

    def chart(self) -> Chart:
        return Chart(self)

    # The start

    def random_point(self, rng: np.random.Generator) -> Point:
        with borrowed_global_generator(int(rng.integers(2**32))):
            return self.manifold.random_point()

    def random_vector(self, point: Point, rng: np.random.Generator) -> TangentVector:
        with borrowed_global_generator(int(rng.integers(2**32))):
            return self.manifold.random_tangent_vector(point)

    @cached_property
    def model(self) -> Point:
        """Arrays with the shapes of a point, which are complex where a point is."""
        return self.random_point(np.random.default_rng(0))

    def fault(self, point: Point, tolerance: float) -> str | None:
        """Why a point is off the manifold, or None."""
        for part, goal in zip(leaves(point), leaves(self.nearest(point)), strict=True):
            distance = np.abs(part - goal).max()
            if not distance <= tolerance * np.abs(part).max():
                return f"an entry is {distance:.2g} away from it"
        return None

    def nearest(self, point: Point) -> Point:
        """A step of zero leaves a point of the manifold where it is, and brings others onto it."""
        return self.manifold.retraction(point, self.manifold.zero_vector(point))

    def tidy(self, point: Point) -> Point:
        """A point that has no `fault`, without its rounding error."""
        return point

    # Geometry

    def norm(self, point: Point, vector: TangentVector) -> float:
        """The manifold's own norm, at any scale that floating point can hold."""
        norm = float(self.manifold.norm(point, vector))
        if _SAFE_NORM < norm < 1 / _SAFE_NORM or not 0 < (scale := magnitude(vector)) < math.inf:
            return norm
        return scale * float(self.manifold.norm(point, tree_map(lambda v: v / scale, vector)))

    def radius(self, point: Point) -> float:
        """The length of a step that changes the point by about its own size."""
        if shapes(point) == shapes(zero := self.manifold.zero_vector(point)):
            with np.errstate(invalid="ignore"):  # A point need not have a length in the metric.
                radius = self.norm(point, tree_map(lambda _, part: part, zero, point))
            if radius > 0:
                return radius
        return length(point)

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        """The tangent vector nearest to arrays in the shape of one."""
        return self.manifold.projection(point, self.manifold.embedding(point, vector))

    def retract(self, point: Point, vector: TangentVector) -> Point:
        return self.manifold.retraction(point, vector)

    def transport(self, start: Point, end: Point, vector: TangentVector) -> TangentVector:
        return self.manifold.transport(start, end, vector)

    def carry(self, start: Point, end: Point, vector: TangentVector) -> TangentVector:
        """`transport`, or a projection where the manifold has none."""
        try:
            return self.transport(start, end, vector)
        except NotImplementedError:
            return self.manifold.projection(end, self.manifold.embedding(start, vector))

    def way(self, point: Point, goal: Point) -> TangentVector:
        """The tangent vector that leads from point to goal, to first order."""
        return self.manifold.projection(point, tree_map(np.subtract, goal, point))

    def riemannian(self, point: Point, euclidean_gradient: Any) -> TangentVector:
        if self.manifold.point_layout == 1:
            return self._riemannian(point, self.as_real(point, as_array(euclidean_gradient)))
        parts = map(self.as_real, point, map(as_array, euclidean_gradient))
        return self._riemannian(point, list(parts))

    def as_real(self, point: Point, gradient: np.ndarray) -> np.ndarray:
        """A real point moves along the real part of a gradient."""
        if gradient.dtype.kind != "c" or any(map(np.iscomplexobj, leaves(point))):
            return gradient
        if np.abs(gradient.imag).max() > 1e-6 * np.abs(gradient.real).max():
            warnings.warn(REAL_ANSWER.format("The gradient", self.manifold), stacklevel=1)
        return gradient.real

    def _riemannian(self, point: Point, gradient: Any) -> TangentVector:
        return self.manifold.euclidean_to_riemannian_gradient(point, gradient)

    def piece_norms(self, point: Point, vector: TangentVector) -> Any:
        """The norms of the pieces that move independently, such as the spheres of `Oblique`."""
        return self.norm(point, vector)


def is_customised(manifold: Manifold, *methods: str) -> bool:
    """Whether any of these methods comes from a class that is neither Pymanopt's nor ours."""
    modules = (getattr(type(manifold), method).__module__ for method in methods)
    return any(m.partition(".")[0] not in ("pymanopt", "pymanopt_stochastic") for m in modules)


@contextmanager
def borrowed_global_generator(seed: int) -> Iterator[None]:
    """Pymanopt draws from NumPy's global generator. Seed it, and hand it back as it was."""
    found = np.random.get_state()
    try:
        np.random.seed(seed)
        yield
    finally:
        np.random.set_state(found)
