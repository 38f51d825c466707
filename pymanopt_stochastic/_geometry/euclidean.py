"""Vector spaces, and Pymanopt's factors Y of a matrix YYᵀ, which move as freely."""

from pymanopt_stochastic._geometry.flat import Flat
from pymanopt_stochastic._geometry.trees import Point, TangentVector
from pymanopt_stochastic._pymanopt import Manifold


class Euclidean(Flat):
    is_entrywise = is_portable = True

    def __init__(self, manifold: Manifold) -> None:
        super().__init__(manifold, axis=())

    def nearest(self, point: Point) -> Point:
        return self.project(point, point)


class Subspace(Euclidean):
    """Symmetric or skew-symmetric matrices."""

    is_portable = False

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return self.manifold.projection(point, vector)


class MatrixFactor(Flat):
    """`PSDFixedRank`. Turning Y leaves YYᵀ alone, and is one more flat direction of the cost."""

    def __init__(self, manifold: Manifold) -> None:
        super().__init__(manifold, axis=0)
