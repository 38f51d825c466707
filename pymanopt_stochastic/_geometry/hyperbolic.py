"""The Poincaré ball, or a stack of them. The metric is the Euclidean one, times a factor."""

import math

import numpy as np

from pymanopt_stochastic._geometry.family import Coordinates, Family, State
from pymanopt_stochastic._geometry.flat import Flat
from pymanopt_stochastic._geometry.trees import Point, TangentVector, norms


class Hyperbolic(Family):
    def chart(self) -> Family:
        return Conformal(self.manifold, axis=-1)

    def fault(self, point: Point, tolerance: float) -> str | None:
        return "it lies outside the unit ball" if norms(point, -1).max() >= 1 else None

    def radius(self, point: Point) -> float:
        return math.sqrt(point.size / point.shape[-1])

    def retract(self, point: Point, vector: TangentVector) -> Point:
        """A long step would round onto the boundary, where the metric is infinite."""
        moved = self.manifold.retraction(point, vector)
        return moved / np.maximum(norms(moved, -1) * (1 + 64 * np.finfo(moved.dtype).eps), 1)

    def way(self, point: Point, goal: Point) -> TangentVector:
        with np.errstate(invalid="ignore"):  # Pymanopt divides by the distance.
            return np.nan_to_num(self.manifold.log(point, goal))

    def piece_norms(self, point: Point, vector: TangentVector) -> np.ndarray:
        return norms(vector, -1) * self.manifold.conformal_factor(point)


class Conformal(Flat):
    """Coordinates are vectors times the metric's factor."""

    def move(self, state: State, step: Coordinates) -> State:
        return Hyperbolic(self.manifold).retract(state, self.vector(state, step))

    def radius(self, state: State) -> float:
        return Hyperbolic(self.manifold).radius(state)

    def longest(self, state: State) -> float:
        """Geodesics part so fast that a long step ends near the boundary, and far off course."""
        return self.radius(state)

    def is_at_edge(self, state: State) -> bool:
        return bool(norms(state, -1).max() > 1 - 100 * np.finfo(state.dtype).eps)

    def coordinates(self, state: State, vector: TangentVector) -> Coordinates:
        return vector * self.manifold.conformal_factor(state)

    def vector(self, state: State, coordinates: Coordinates) -> TangentVector:
        return coordinates / self.manifold.conformal_factor(state)
