"""Vector spaces, and Pymanopt's factors Y of a matrix YYᵀ, which move as freely."""

from typing import Any

from pymanopt_stochastic._manifolds.charts import Chart, FlatChart
from pymanopt_stochastic._manifolds.entrywise import entrywise_direction
from pymanopt_stochastic._manifolds.general import Family
from pymanopt_stochastic._manifolds.trees import Point, TangentVector


class Euclidean(Family):
    is_entrywise = True

    def chart(self) -> Chart:
        return FlatChart(self, axis=())

    def nearest(self, point: Point) -> Point:
        return self.manifold.projection(point, point)

    def radius(self, point: Point) -> float:
        return self.norm(point, point)

    def precondition(
        self, point: Point, gradient: TangentVector, memory: Any
    ) -> tuple[TangentVector, Any]:
        return entrywise_direction(point, gradient, memory)


class MatrixFactor(Family):
    """`PSDFixedRank`. Turning Y leaves YYᵀ alone, and is one more flat direction of the cost."""

    def chart(self) -> Chart:
        return FlatChart(self, axis=0)

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return vector

    def precondition(
        self, point: Point, gradient: TangentVector, memory: Any
    ) -> tuple[TangentVector, Any]:
        return entrywise_direction(point, gradient, memory)
