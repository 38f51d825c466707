"""Vector spaces, and Pymanopt's factors Y of a matrix YYᵀ, which move as freely."""

from pymanopt_stochastic._geometry.charts import Chart, FlatChart
from pymanopt_stochastic._geometry.general import Family
from pymanopt_stochastic._geometry.trees import Point, TangentVector


class Euclidean(Family):
    is_entrywise = True

    def chart(self) -> Chart:
        return FlatChart(self, axis=())

    def nearest(self, point: Point) -> Point:
        return self.manifold.projection(point, point)

    def radius(self, point: Point) -> float:
        return self.norm(point, point)


class MatrixFactor(Family):
    """`PSDFixedRank`. Turning Y leaves YYᵀ alone, and is one more flat direction of the cost."""

    def chart(self) -> Chart:
        return FlatChart(self, axis=0)

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return vector
