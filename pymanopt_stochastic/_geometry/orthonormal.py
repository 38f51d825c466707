"""Matrices with orthonormal columns, real or complex, and stacks of them.

A tangent vector at P is `D + PΩ`. The part D leaves the span of P, and the skew Ω spins within
it. On a Grassmann manifold Ω is 0. In a group D is 0, and Pymanopt keeps only Ω.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic._geometry import retractions
from pymanopt_stochastic._geometry.charts import (
    Chart,
    Coordinates,
    Equalizer,
    FlatChart,
    State,
    fitted_scales,
    squares,
)
from pymanopt_stochastic._geometry.general import Family, is_customised
from pymanopt_stochastic._geometry.retractions import RETRACTIONS
from pymanopt_stochastic._geometry.trees import (
    Point,
    TangentVector,
    adjoint,
    length,
    skew,
)


class Orthonormal(Family):
    """A Stiefel manifold or, without `spins`, a Grassmann manifold."""

    is_bounded = True

    def __init__(self, manifold: Manifold, *, spins: bool, is_complex: bool = False) -> None:
        super().__init__(manifold)
        self.spins, self.is_complex = spins, is_complex
        self.projects_rows = self.model.ndim == 2
        self.retraction = None if is_customised(manifold, "retraction") else self._own_retraction()

    def choose_retraction(self, name: str) -> bool:
        self.retraction = name
        return True

    def chart(self) -> Chart:
        return Columns(self, spins=self.spins)

    @cached_property
    def model(self) -> Point:
        return np.broadcast_to(
            0j if self.is_complex else 0.0, self.manifold.zero_vector(None).shape
        )

    def random_point(self, rng: np.random.Generator) -> Point:
        if is_customised(self.manifold, "random_point"):
            return super().random_point(rng)
        if self.spins:
            return retractions.uniform(rng.standard_normal, self.model)
        legacy = np.random.RandomState(rng.integers(2**32))  # Pymanopt's own point, but sooner.
        return retractions.uniform(legacy.standard_normal, self.model)

    def fault(self, point: Point, tolerance: float) -> str | None:
        return retractions.not_orthonormal(point, tolerance)

    def tidy(self, point: Point) -> Point:
        return retractions.tidy(point)

    def radius(self, point: Point) -> float:
        return math.sqrt(point.size / point.shape[-2])

    def split(self, point: Point, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """D and Ω."""
        inner = adjoint(point) @ vector
        return vector - point @ inner, skew(inner) * self.spins

    def join(self, point: Point, outward: np.ndarray, spin: np.ndarray) -> TangentVector:
        """`D + PΩ`, after removing whatever of D lies within the span."""
        return outward + point @ (spin - adjoint(point) @ outward)

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        inner = adjoint(point) @ vector
        return vector - point @ ((inner + adjoint(inner)) / 2 if self.spins else inner)

    def retract(self, point: Point, vector: TangentVector) -> Point:
        if self.retraction is None:
            return self.manifold.retraction(point, vector)
        # A float64 gradient must not turn a float32 point into a float64 one of float32 accuracy.
        vector = self.manifold.embedding(point, vector).astype(point.dtype, copy=False)
        return RETRACTIONS[self.retraction](point, vector)

    def way(self, point: Point, goal: Point) -> TangentVector:
        if not self.spins:  # Any basis of the goal's span stands for it: take the one facing us.
            goal = goal @ (adjoint(goal) @ point)
        return self._riemannian(point, goal - point)

    def chord(self, point: Point, goal: Point) -> np.ndarray:
        """`goal - point`, in the form of a tangent vector."""
        return goal - point

    def _riemannian(self, point: Point, gradient: np.ndarray) -> TangentVector:
        return self.project(point, gradient)

    def _own_retraction(self) -> str | None:
        """Pymanopt keeps its choice private, so try it on a small example."""
        point, vector = np.eye(3), np.array([[0.0, -1, -1], [1, 0, 0], [1, 0, 0]])
        moved = self.manifold.retraction(point, vector)
        return next(
            (n for n, f in RETRACTIONS.items() if np.allclose(f(point, vector), moved)), None
        )


class Group(Orthonormal):
    """Rotations, or unitary matrices."""

    def __init__(self, manifold: Manifold, *, is_complex: bool) -> None:
        super().__init__(manifold, spins=True, is_complex=is_complex)
        # Pymanopt 2.2.1 takes the skew-symmetric part, where the skew-Hermitian one is tangent.
        self.mends_gradient = is_complex
        self.projects_rows = False

    def random_point(self, rng: np.random.Generator) -> Point:
        return Family.random_point(self, rng)

    def fault(self, point: Point, tolerance: float) -> str | None:
        if not self.is_complex and np.linalg.det(point).min() <= 0:
            return "its determinant is not positive"
        return super().fault(point, tolerance)

    def split(self, point: Point, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return vector[..., :0, :], vector

    def join(self, point: Point, outward: np.ndarray, spin: np.ndarray) -> TangentVector:
        return spin

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return skew(vector)

    def chord(self, point: Point, goal: Point) -> np.ndarray:
        return adjoint(point) @ (goal - point)

    def _riemannian(self, point: Point, gradient: np.ndarray) -> TangentVector:
        return skew(adjoint(point) @ gradient)


class Columns(FlatChart):
    """Without `spins`, only the span moves."""

    family: Orthonormal

    def __init__(self, family: Orthonormal, *, spins: bool) -> None:
        super().__init__(family, axis=(-2, -1))
        self.spins = spins
        is_square = family.model.shape[-2] == family.model.shape[-1]
        is_stiefel = family.spins and not isinstance(family, Group)
        self.has_two_components = is_square and is_stiefel and not family.is_complex

    def gradient(self, state: State, gradient: TangentVector) -> Coordinates:
        return gradient if self.spins == self.family.spins else self.project(state, gradient)

    def move(self, state: State, step: Coordinates) -> State:
        """After a short step, tidying is the polar retraction to the last digit, and quicker."""
        if length(step) ** 4 > np.finfo(state.dtype).eps:
            return self.family.retract(state, step)
        moved = state + self.family.manifold.embedding(state, step)
        return 1.5 * moved - moved @ (adjoint(moved) @ moved / 2)

    def way(self, state: State, goal: State) -> Coordinates:
        """The chord. Its tangent part would vanish again at the far side."""
        if not self.spins:
            goal = goal @ retractions.nearest_orthonormal(adjoint(goal) @ state)
        return self.family.chord(state, goal)

    def project(self, state: State, coordinates: Coordinates) -> Coordinates:
        if self.spins:
            return self.family.project(state, coordinates)
        return coordinates - state @ (adjoint(state) @ coordinates)

    def equivalent(self, state: State, rng: np.random.Generator) -> State:
        """Another basis of a subspace. One column has only its sign to change."""
        if self.family.spins:
            return state
        turn = retractions.uniform(rng.standard_normal, adjoint(state) @ state)
        return -state if turn.shape[-1] == 1 and np.isrealobj(turn) else state @ turn

    def without_symmetry(self, state: State, gradient: Coordinates, noise: float) -> Chart:
        """Many costs depend on the span alone. Their spin is flat, and its gradient is rounding."""
        outward, spin = self.family.split(state, gradient)
        is_flat = state.shape[-2] > state.shape[-1] and length(spin) < noise * length(outward)
        return Columns(self.family, spins=False) if is_flat else self

    def equalizer(
        self, state: State, probes: list[Coordinates], products: list[Coordinates], usual: float
    ) -> Equalizer:
        """On the products' principal axes, a scale for each column of D, and each entry of Ω."""
        family, count = self.family, len(probes)
        rows, columns = state.shape[-2:]
        axes = np.eye(columns)
        # Fewer rows would give axes that fit only them.
        if count * (rows - columns) >= 4 * columns:
            axes = np.linalg.eigh(sum(adjoint(product) @ product for product in products))[1]
        (before, spin_before), (after, spin_after) = (
            (squares(outward @ axes).sum(-2, keepdims=True), squares(adjoint(axes) @ spin @ axes))
            for outward, spin in (family.split(state, np.array(vs)) for vs in (probes, products))
        )
        scales = fitted_scales(before * (rows > columns), after, count * (rows - columns), usual)
        is_spin = 1 if family.is_complex else 1 - np.eye(columns)
        spin_scales = fitted_scales(spin_before * is_spin * self.spins, spin_after, count, usual)
        factors: dict[float, Any] = {
            power: ((axes * scales**power) @ adjoint(axes), spin_scales**power * self.spins)
            for power in (0.5, 1, -1)
        }

        def equalize(state: State, coordinates: Coordinates, power: float) -> Coordinates:
            right_factor, entries = factors[power]
            if not self.spins:
                return self.project(state, coordinates) @ right_factor
            outward, spin = family.split(state, coordinates)
            spin = axes @ (adjoint(axes) @ spin @ axes * entries) @ adjoint(axes)
            return family.join(state, outward @ right_factor, skew(spin))

        return equalize
