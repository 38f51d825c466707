"""Arrays made of unit vectors: spheres, `Oblique`, `Elliptope` and complex circles."""

import numpy as np
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic._geometry.charts import Chart, FlatChart
from pymanopt_stochastic._geometry.general import Family
from pymanopt_stochastic._geometry.trees import Point, TangentVector, norms


class UnitNorm(Family):
    """Each unit vector lies along `axis`: None for the whole array, and () for each entry."""

    is_bounded = True

    def __init__(self, manifold: Manifold, axis: int | tuple[()] | None) -> None:
        super().__init__(manifold)
        self.axis = axis

    def chart(self) -> Chart:
        return FlatChart(self, self.axis)

    def radius(self, point: Point) -> float:
        return float(np.linalg.norm(point))

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return vector - point * (point.conj() * vector).real.sum(self.axis, keepdims=True)

    def piece_norms(self, point: Point, vector: TangentVector) -> np.ndarray:
        return norms(vector, self.axis)


class SubspaceSphere(UnitNorm):
    """A sphere within a subspace. Pymanopt's retraction lets rounding carry a point out of it."""

    def __init__(self, manifold: Manifold) -> None:
        super().__init__(manifold, axis=None)

    def nearest(self, point: Point) -> Point:
        inside = self.manifold.projection(np.zeros_like(point), point)
        return inside / np.linalg.norm(inside)

    def retract(self, point: Point, vector: TangentVector) -> Point:
        return self.nearest(point + vector)

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return self.manifold.projection(point, vector)
