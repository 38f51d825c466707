"""Positive entries, and positive definite matrices.

Pymanopt retracts both by `x (1 + t + t²/2)`, which turns back at t = -1, so steps are cut there.
Its transport leaves a vector as it is, though the metric changes. Here the linear map that takes
one point to the other carries the vector, and keeps its norm.
"""

import math

import numpy as np

from pymanopt_stochastic._manifolds.charts import Chart, Coordinates, FlatChart, State
from pymanopt_stochastic._manifolds.general import Family
from pymanopt_stochastic._manifolds.trees import Point, TangentVector, adjoint, length


class Positive(Family):
    def chart(self) -> Chart:
        return SquareRoots(self, axis=())

    def fault(self, point: Point, tolerance: float) -> str | None:
        return "its entries are not all positive" if point.min() <= 0 else None

    def radius(self, point: Point) -> float:
        return math.sqrt(point.size)

    def retract(self, point: Point, vector: TangentVector) -> Point:
        return self.manifold.retraction(point, np.clip(vector, -point, point))

    def transport(self, start: Point, end: Point, vector: TangentVector) -> TangentVector:
        return vector * (end / start)

    def piece_norms(self, point: Point, vector: TangentVector) -> np.ndarray:
        return np.abs(vector / point)


class SquareRoots(FlatChart):
    """`x = u²`, for a free u.

    In the manifold's metric, 0 is infinitely far away and the cost is flat there, whether or not
    an entry belongs at 0. In u it is a plain minimum if it does, and a plain saddle if not.
    """

    def enter(self, point: Point) -> State:
        return np.sqrt(point)

    def point(self, state: State) -> Point:
        return state**2

    def coordinates(self, state: State, vector: TangentVector) -> Coordinates:
        return vector / (2 * state)

    def vector(self, state: State, coordinates: Coordinates) -> TangentVector:
        return 2 * state * coordinates

    def gradient(self, state: State, gradient: TangentVector) -> Coordinates:
        return 2 * gradient / state**3  # The Riemannian gradient is x² times the Euclidean one.

    def to_gradient(self, state: State, coordinates: Coordinates) -> TangentVector:
        return coordinates * state**3 / 2

    def move(self, state: State, step: Coordinates) -> State:
        least = np.finfo(state.dtype).tiny ** (1 / 6)  # So that x² does not underflow.
        return np.copysign(np.maximum(np.abs(state + step), least), state + step)

    def way(self, state: State, goal: State) -> Coordinates:
        return np.copysign(goal, state) - state

    def project(self, state: State, coordinates: Coordinates) -> Coordinates:
        return coordinates

    def radius(self, state: State) -> float:
        return length(state)

    def distance(self, state: State, step: Coordinates, radius: float) -> float:
        size = length(state**2) if radius == length(state) else radius**2
        return length(step * (2 * state + step)) / size


class Definite(Family):
    """Symmetric or Hermitian positive definite matrices, or a stack of them."""

    def chart(self) -> Chart:
        return Whitened(self, axis=(-2, -1))

    def fault(self, point: Point, tolerance: float) -> str | None:
        if np.linalg.eigvalsh(point).min() <= 0:
            return "it is not positive definite"
        return super().fault(point, tolerance)

    def radius(self, point: Point) -> float:
        return math.sqrt(point.size / point.shape[-1])

    def retract(self, point: Point, vector: TangentVector) -> Point:
        changes = np.abs(np.linalg.eigvals(np.linalg.solve(point, vector)))
        largest = changes.max(axis=-1)[..., None, None]
        return self.manifold.retraction(point, vector / np.maximum(largest, 1))

    def transport(self, start: Point, end: Point, vector: TangentVector) -> TangentVector:
        carry = np.linalg.cholesky(end) @ np.linalg.inv(np.linalg.cholesky(start))
        return self.manifold.projection(end, carry @ vector @ adjoint(carry))


class Whitened(FlatChart):
    """`X = LLᴴ`, and a tangent vector is `LTLᴴ`. The step `L exp(T/2)` follows the geodesic."""

    def enter(self, point: Point) -> State:
        return np.linalg.cholesky(self.family.nearest(point))

    def point(self, state: State) -> Point:
        square = state @ adjoint(state)
        return (square + adjoint(square)) / 2

    def coordinates(self, state: State, vector: TangentVector) -> Coordinates:
        return self.project(state, np.linalg.solve(state, adjoint(np.linalg.solve(state, vector))))

    def vector(self, state: State, coordinates: Coordinates) -> TangentVector:
        return state @ coordinates @ adjoint(state)

    def move(self, state: State, step: Coordinates) -> State:
        values, axes = np.linalg.eigh(step)
        return state + state @ (axes * np.expm1(values / 2)[..., None, :]) @ adjoint(axes)

    def longest(self, state: State) -> float:
        """A longer step could leave the matrix all but singular."""
        return 2 * self.radius(state)

    def project(self, state: State, coordinates: Coordinates) -> Coordinates:
        identity = np.broadcast_to(np.eye(state.shape[-1]), state.shape)
        return self.family.manifold.projection(identity, coordinates)
