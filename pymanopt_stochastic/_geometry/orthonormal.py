"""Matrices with orthonormal columns, real or complex, and stacks of them.

A tangent vector at P is `D + PΩ`. Its normal part D leaves the span of P, and its skew part Ω turns
the columns within it. On a Grassmann manifold Ω is 0. In a group D is 0, and Pymanopt keeps only Ω.
"""

import math
from functools import cache, cached_property

import numpy as np

from pymanopt_stochastic._arrays import Array, beside, dot, epsilon, identity_like, namespace
from pymanopt_stochastic._geometry import retractions
from pymanopt_stochastic._geometry.family import Coordinates, Family, Scaler, State
from pymanopt_stochastic._geometry.flat import Flat, fitted_scales, squares
from pymanopt_stochastic._geometry.trees import Point, TangentVector, adjoint, length, skew, summed
from pymanopt_stochastic._pymanopt import Manifold


class Orthonormal(Flat):
    """A Stiefel manifold or, without a skew part, a Grassmann manifold."""

    is_bounded = True

    def __init__(
        self, manifold: Manifold, *, has_skew_part: bool, is_complex: bool = False
    ) -> None:
        super().__init__(manifold, axis=(-2, -1))
        self.has_skew_part, self.is_complex = has_skew_part, is_complex
        rows, columns = self.model.shape[-2:]
        self.projects_rows = self.model.ndim == 2
        self.has_two_components = has_skew_part and rows == columns and not is_complex
        #: Whether a subclass of the manifold draws its points in a way of its own.
        self.has_own_draw = False

    def choose_retraction(self, name: str) -> bool:
        self.retraction, self.is_portable = name, True
        return True

    def recognise_retraction(self) -> None:
        """Pymanopt keeps its choice private, so try it on a small example."""
        point, vector = np.eye(3), np.array([[0.0, -1, -1], [1, 0, 0], [1, 0, 0]])
        moved = self.manifold.retraction(point, vector)
        for name, retraction in retractions.RETRACTIONS.items():
            if np.abs(retraction(point, vector) - moved).max() < 1e-8:
                self.choose_retraction(name)
                return

    @cached_property
    def model(self) -> Point:
        shape = self.manifold.zero_vector(None).shape
        return np.broadcast_to(0j if self.is_complex else 0.0, shape)

    def random_point(self, rng: np.random.Generator) -> Point:
        if self.has_own_draw:
            return super().random_point(rng)
        return retractions.uniform(rng.standard_normal, self.model)

    def fault(self, point: Point, tolerance: float) -> str | None:
        return retractions.not_orthonormal(point, tolerance)

    def tidy(self, point: Point) -> Point:
        return retractions.tidy(point)

    def radius(self, point: Point) -> float:
        return math.sqrt(self.model.size / self.model.shape[-2])

    def split(self, point: Point, vector: TangentVector) -> tuple[Array, Array]:
        """D and Ω."""
        inner = adjoint(point) @ vector
        return vector - point @ inner, skew(inner) * self.has_skew_part

    def join(self, point: Point, normal: Array, skew_part: Array) -> TangentVector:
        """`D + PΩ`, after removing whatever of D lies within the span."""
        return normal + point @ (skew_part - adjoint(point) @ normal)

    def embed(self, point: Point, vector: TangentVector) -> Array:
        """The vector as a change of the matrix."""
        return vector

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        inner = adjoint(point) @ vector
        return vector - point @ ((inner + adjoint(inner)) / 2 if self.has_skew_part else inner)

    def retract(self, point: Point, vector: TangentVector) -> Point:
        if self.retraction is None:
            return self.manifold.retraction(point, vector)
        # A float64 gradient must not turn a float32 point into a float64 one of float32 accuracy.
        change = beside(point, self.embed(point, vector), point.dtype)
        return retractions.RETRACTIONS[self.retraction](point, change)

    def way(self, point: Point, goal: Point) -> TangentVector:
        if not self.has_skew_part:  # Of all bases of the goal's span, take the one facing us.
            goal = goal @ (adjoint(goal) @ point)
        return self.riemannian(point, goal - point)

    def move(self, state: State, step: Coordinates) -> State:
        """After a short step, tidying is the polar retraction to the last digit, and faster."""
        if dot(step, step) ** 2 > epsilon(state):
            return self.retract(state, step)
        moved = state + self.embed(state, step)
        return 1.5 * moved - moved @ (adjoint(moved) @ moved / 2)

    def chord(self, state: State, goal: State) -> Coordinates:
        if not self.has_skew_part:
            goal = goal @ retractions.nearest_orthonormal(adjoint(goal) @ state)
        return goal - state

    def equivalent(self, state: State, rng: np.random.Generator) -> State:
        """Another basis of a subspace. A real one has the other orientation too."""
        if self.has_skew_part:
            return state
        columns = state.shape[-1]
        turn = retractions.uniform(rng.standard_normal, self.model[..., :columns, :])
        if not self.is_complex:
            turn[..., 0] *= -np.sign(np.linalg.det(turn))[..., None]
        return state @ beside(state, turn, state.dtype)

    def without_symmetry(self, state: State, gradient: Coordinates, noise: float) -> Family:
        """Many costs depend on the span alone. The skew part of their gradient is rounding."""
        if not self.has_skew_part or state.shape[-2] == state.shape[-1]:
            return self
        normal, skew_part = self.split(state, gradient)
        return Span(self) if length(skew_part) < noise * length(normal) else self

    def preconditioner(
        self, state: State, probes: list[Coordinates], products: list[Coordinates], usual: float
    ) -> Scaler:
        """On the products' principal axes, a scale for each column of D, and each entry of Ω."""
        xp, count, axes = namespace(state), len(probes), identity_like(state)
        rows, columns = state.shape[-2:]
        # Fewer rows would give axes that fit only them.
        if count * (rows - columns) >= 4 * columns:
            axes = xp.linalg.eigh(sum(adjoint(product) @ product for product in products))[1]
        (before, skew_before), (after, skew_after) = (
            (summed(squares(normal @ axes), -2), squares(adjoint(axes) @ skew_part @ axes))
            for normal, skew_part in (self.split(state, xp.stack(vs)) for vs in (probes, products))
        )
        scales = fitted_scales(before * (rows > columns), after, count * (rows - columns), usual)
        is_free = 1 if self.is_complex else 1 - identity_like(state)
        skew_scales = fitted_scales(skew_before * is_free, skew_after, count, usual)

        @cache
        def factors(power: float) -> tuple[Array, Array]:
            return (axes * scales**power) @ adjoint(axes), skew_scales**power

        def scale(state: State, coordinates: Coordinates, power: float) -> Coordinates:
            right_factor, entries = factors(power)
            if not self.has_skew_part:
                return self.project(state, coordinates) @ right_factor
            normal, skew_part = self.split(state, coordinates)
            skew_part = axes @ (adjoint(axes) @ skew_part @ axes * entries) @ adjoint(axes)
            return self.join(state, normal @ right_factor, skew(skew_part))

        return scale


class Span(Orthonormal):
    """A chart of a Stiefel manifold in which only the span of the columns moves."""

    def __init__(self, stiefel: Orthonormal) -> None:
        super().__init__(stiefel.manifold, has_skew_part=False, is_complex=stiefel.is_complex)
        self.retraction = stiefel.retraction

    def from_gradient(self, state: State, gradient: TangentVector) -> Coordinates:
        return self.project(state, gradient)

    def equivalent(self, state: State, rng: np.random.Generator) -> State:
        return state


class Group(Orthonormal):
    """Rotations, or unitary matrices."""

    def __init__(self, manifold: Manifold, *, is_complex: bool) -> None:
        super().__init__(manifold, has_skew_part=True, is_complex=is_complex)
        self.projects_rows = self.has_two_components = False

    def random_point(self, rng: np.random.Generator) -> Point:
        return Family.random_point(self, rng)

    def fault(self, point: Point, tolerance: float) -> str | None:
        if not self.is_complex and np.linalg.det(point).min() <= 0:
            return "its determinant is not positive"
        return super().fault(point, tolerance)

    def split(self, point: Point, vector: TangentVector) -> tuple[Array, Array]:
        return vector[..., :0, :], vector

    def join(self, point: Point, normal: Array, skew_part: Array) -> TangentVector:
        return skew_part

    def embed(self, point: Point, vector: TangentVector) -> Array:
        return point @ vector

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return skew(vector)

    def riemannian(self, point: Point, gradient: Array) -> TangentVector:
        """Pymanopt 2.2.1 takes the skew-symmetric part, where the skew-Hermitian is tangent."""
        return skew(adjoint(point) @ gradient)

    def chord(self, state: State, goal: State) -> Coordinates:
        return adjoint(state) @ (goal - state)
