"""A manifold as a list of factors, each of which its family answers for."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pymanopt.manifolds import Product
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic._geometry.families import family_of
from pymanopt_stochastic._geometry.general import Family
from pymanopt_stochastic._geometry.trees import Point, TangentVector, as_array, tree_map


class Geometry:
    """`retraction` replaces the manifold's own on each orthonormal factor."""

    def __init__(self, manifold: Manifold, retraction: str | None = None) -> None:
        self.manifold = manifold
        self.is_product = isinstance(manifold, Product)
        self.factors = [
            family_of(f) for f in (manifold.manifolds if self.is_product else [manifold])
        ]
        self.is_bounded = all(factor.is_bounded for factor in self.factors)
        if retraction and not sum(factor.choose_retraction(retraction) for factor in self.factors):
            raise ValueError(
                f"retraction={retraction!r} is for orthonormal matrices, and '{manifold}' has no "
                "Stiefel factor or Grassmann factor. Leave it at None to use the manifold's own."
            )

    def split(self, value: Any) -> Any:
        """The parts of a point or tangent vector, one for each factor."""
        return value if self.is_product else (value,)

    def join(self, parts: Sequence[Any]) -> Any:
        return list(parts) if self.is_product else parts[0]

    def map(self, function: Callable[..., Any], *values: Any) -> Any:
        """Call `function(factor, *parts)` on each factor, and join the results."""
        if not self.is_product:
            return function(self.factors[0], *values)
        return [function(*group) for group in zip(self.factors, *values, strict=True)]

    def as_vector(self, point: Point, parts: Any) -> TangentVector:
        """Put plain lists and tuples into the manifold's own vector class, where + and * work."""
        if type(parts) is np.ndarray:
            return parts
        return tree_map(lambda _, part: as_array(part), self.manifold.zero_vector(point), parts)

    def riemannian(self, point: Point, euclidean_gradient: Any) -> TangentVector:
        parts = self.map(lambda f, x, g: f.riemannian(x, g), point, euclidean_gradient)
        return self.as_vector(point, parts)

    def given_gradient(self, point: Point, gradient: Any) -> TangentVector:
        """A Riemannian gradient from the user's code, in whatever arrays that returned."""
        if type(gradient) is np.ndarray and gradient.dtype.kind == "f":
            return gradient

        def real(factor: Family, part: Point, vector: TangentVector) -> TangentVector:
            return tree_map(lambda array: factor.as_real(part, array), vector)

        return self.as_vector(point, self.map(real, point, self.as_vector(point, gradient)))

    def norm(self, point: Point, tangent_vector: TangentVector) -> float:
        return math.hypot(
            *self.split(self.map(lambda f, x, v: f.norm(x, v), point, tangent_vector))
        )

    def retract(self, point: Point, tangent_vector: TangentVector) -> Point:
        return self.map(retract, point, tangent_vector)

    def transport(self, start: Point, end: Point, tangent_vector: TangentVector) -> TangentVector:
        parts = self.map(lambda f, a, b, v: f.transport(a, b, v), start, end, tangent_vector)
        return self.as_vector(end, parts)

    def carry(self, start: Point, end: Point, tangent_vector: TangentVector) -> TangentVector:
        """`transport`, or a projection where a factor has none."""
        parts = self.map(lambda f, a, b, v: f.carry(a, b, v), start, end, tangent_vector)
        return self.as_vector(end, parts)

    def move_toward(self, point: Point, goal: Point, fraction: float) -> Point:
        """Go a fraction of the way to a nearby point. Few manifolds have a logarithm for this."""
        way = self.as_vector(point, self.map(lambda f, a, b: f.way(a, b), point, goal))
        return self.retract(point, fraction * way)

    def require_transport(self, point: Point, rule: str) -> None:
        for factor, part in zip(self.factors, self.split(point), strict=True):
            manifold = factor.manifold
            try:
                manifold.transport(part, part, manifold.zero_vector(part))
            except NotImplementedError:
                raise ValueError(
                    f"{rule} needs the operation 'transport', which {type(manifold).__name__} "
                    f"('{manifold}') lacks. StochasticGradientDescent without momentum runs on it."
                ) from None


def retract(factor: Family, point: Point, vector: TangentVector) -> Point:
    try:
        return factor.retract(point, vector)
    except np.linalg.LinAlgError as error:
        raise FloatingPointError("The retraction broke down.") from error
