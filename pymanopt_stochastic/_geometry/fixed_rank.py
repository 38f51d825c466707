"""Matrices of a fixed rank, each kept as its singular value decomposition `u, s, vt`."""

import numpy as np

from pymanopt_stochastic._geometry.family import Coordinates, Family, State
from pymanopt_stochastic._geometry.retractions import nearest_orthonormal, not_orthonormal, tidy
from pymanopt_stochastic._geometry.trees import Point, TangentVector, length

#: A singular value under the first share of the matrix's norm is as good as zero. Its vectors then
#: turn as if it had the second share.
_VANISHING, _FLOOR = 1e-4, 1e-2


class FixedRank(Family):
    has_hessian = False

    def chart(self) -> Family:
        return Frames(self)

    def fault(self, point: Point, tolerance: float) -> str | None:
        left, values, right = point
        if values.min() <= 0:
            return "its singular values are not all positive"
        return not_orthonormal(left, tolerance) or not_orthonormal(right.T, tolerance)

    def tidy(self, point: Point) -> Point:
        return type(point)(tidy(point[0]), point[1], tidy(point[2].T).T)

    def radius(self, point: Point) -> float:
        return float(np.linalg.norm(point[1]))

    def retract(self, point: Point, vector: TangentVector) -> Point:
        """Pymanopt's formula takes the singular vectors to be orthonormal, and lets errors grow."""
        return self.tidy(self.manifold.retraction(point, vector))

    def way(self, point: Point, goal: Point) -> TangentVector:
        there, here = ((u, np.diag(s), vt.T) for u, s, vt in (goal, point))
        return self.manifold.projection(point, there) - self.manifold.projection(point, here)


class Frames(Family):
    """A tangent vector's three parts, in bases of u's and v's spans that turn as little as can be.

    The singular vectors themselves flip and swap from one point to the next. A state is the point,
    and the two rotations from them to those bases.
    """

    is_flat = True

    def __init__(self, family: FixedRank) -> None:
        super().__init__(family.manifold)
        self.family = family

    def enter(self, point: Point) -> State:
        return point, np.eye(len(point[1])), np.eye(len(point[1]))

    def point(self, state: State) -> Point:
        return state[0]

    def coordinates(self, state: State, vector: TangentVector) -> Coordinates:
        return _turned(vector, state[1], state[2])

    def vector(self, state: State, coordinates: Coordinates) -> TangentVector:
        return _turned(coordinates, state[1].T, state[2].T)

    def move(self, state: State, step: Coordinates) -> State:
        (u, _, vt), left, right = state
        moved = self.family.retract(state[0], self.vector(state, step))
        turns = moved[0].T @ u @ left, moved[2] @ vt.T @ right
        return moved, *nearest_orthonormal(np.array(turns))

    def project(self, state: State, coordinates: Coordinates) -> Coordinates:
        (u, _, vt), (left, middle, right) = state[0], coordinates
        return type(coordinates)(left - u @ (u.T @ left), middle, right - vt.T @ (vt @ right))

    def chord(self, state: State, goal: State) -> Coordinates:
        return self.coordinates(state, self.family.way(state[0], goal[0]))

    def random_vector(self, state: State, rng: np.random.Generator) -> Coordinates:
        return self.family.random_vector(state[0], rng)

    def inner(self, state: State, first: Coordinates, second: Coordinates) -> float:
        return self.family.inner(state[0], first, second)

    def radius(self, state: State) -> float:
        return self.family.radius(state[0])

    def around(self, state: State) -> Family:
        is_at_edge = state[0][1].min() < _VANISHING * self.radius(state)
        kind = Factors if is_at_edge else Frames
        return self if type(self) is kind else kind(self.family)


class Factors(Frames):
    """`X = U C Vᵀ`, in which U and V turn, and the square C is free.

    Near a matrix of lower rank the manifold bends without bound, since a short step swings the
    vectors of a tiny singular value right round. In these coordinates that matrix is an ordinary
    point, at which such vectors are flat directions of the cost.
    """

    def coordinates(self, state: State, vector: TangentVector) -> Coordinates:
        return _on_sides(_stretched(vector, self._stretches(state)), state[1], state[2])

    def vector(self, state: State, coordinates: Coordinates) -> TangentVector:
        unturned = _on_sides(coordinates, state[1].T, state[2].T)
        return _stretched(unturned, 1 / self._stretches(state))

    def from_gradient(self, state: State, gradient: TangentVector) -> Coordinates:
        return self.coordinates(state, _stretched(gradient, self._stretches(state) ** -2))

    def to_gradient(self, state: State, coordinates: Coordinates) -> TangentVector:
        return _stretched(self.vector(state, coordinates), self._stretches(state) ** 2)

    def move(self, state: State, step: Coordinates) -> State:
        (u, values, vt), left, right = state
        normal_u, middle, normal_v = self.vector(state, step)
        turn_u, new_values, turn_vt = np.linalg.svd(np.diag(values) + middle)
        # Pymanopt's gradient divides by the values and by their differences.
        new_values += np.spacing(new_values[0]) * np.arange(len(values), 0, -1)
        u = nearest_orthonormal(u + normal_u / values) @ turn_u
        v = nearest_orthonormal(vt.T + normal_v / values) @ turn_vt.T
        return type(state[0])(u, new_values, v.T), turn_u.T @ left, turn_vt @ right

    def chord(self, state: State, goal: State) -> Coordinates:
        """Not stretched, as the vectors of tiny values are nothing to go by."""
        return _on_sides(self.family.way(state[0], goal[0]), state[1], state[2])

    def distance(self, state: State, step: Coordinates, size: float) -> float:
        return length(self.vector(state, step)) / size

    def _stretches(self, state: State) -> np.ndarray:
        values = state[0][1]
        return np.hypot(values, _FLOOR * self.radius(state)) / values


def _stretched(vector: TangentVector, factors: np.ndarray) -> TangentVector:
    return type(vector)(vector[0] * factors, vector[1], vector[2] * factors)


def _on_sides(vector: TangentVector, left: np.ndarray, right: np.ndarray) -> TangentVector:
    """Each side's part turns with that side's own vectors."""
    return type(vector)(vector[0] @ left, left.T @ vector[1] @ right, vector[2] @ right)


def _turned(vector: TangentVector, left: np.ndarray, right: np.ndarray) -> TangentVector:
    return type(vector)(vector[0] @ right, left.T @ vector[1] @ right, vector[2] @ left)
