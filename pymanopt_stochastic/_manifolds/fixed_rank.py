"""Matrices of a fixed rank, each kept as its singular value decomposition `u, s, vt`."""

import numpy as np

from pymanopt_stochastic._manifolds.charts import Chart
from pymanopt_stochastic._manifolds.general import Family
from pymanopt_stochastic._manifolds.retractions import not_orthonormal, tidy
from pymanopt_stochastic._manifolds.trees import Point, TangentVector


class FixedRank(Family):
    has_hessian = False

    def chart(self) -> Chart:
        chart = Chart(self)
        chart.has_dot_product = True
        return chart

    def fault(self, point: Point, tolerance: float) -> str | None:
        left, values, right = point
        if values.min() <= 0:
            return "its singular values are not all positive"
        return not_orthonormal(left, tolerance) or not_orthonormal(right.T, tolerance)

    def tidy(self, point: Point) -> Point:
        return type(point)(tidy(point[0]), point[1], tidy(point[2].T).T)

    def radius(self, point: Point) -> float:
        return float(np.linalg.norm(point[1]))

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return self.manifold.to_tangent_space(point, vector)

    def retract(self, point: Point, vector: TangentVector) -> Point:
        """Pymanopt's formula takes the singular vectors to be orthonormal, and lets errors grow."""
        return self.tidy(self.manifold.retraction(point, vector))

    def way(self, point: Point, goal: Point) -> TangentVector:
        there, here = ((u, np.diag(s), vt.T) for u, s, vt in (goal, point))
        return self.manifold.projection(point, there) - self.manifold.projection(point, here)
