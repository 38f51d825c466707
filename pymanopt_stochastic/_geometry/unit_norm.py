"""Arrays made of unit vectors: spheres, `Oblique`, `Elliptope` and complex circles."""

import numpy as np

from pymanopt_stochastic._arrays import Array
from pymanopt_stochastic._geometry.flat import Flat
from pymanopt_stochastic._geometry.trees import Point, TangentVector, norms, summed
from pymanopt_stochastic._pymanopt import Manifold


class UnitNorm(Flat):
    """Each unit vector lies along `axis`: None for the whole array, and () for each entry."""

    is_bounded = is_portable = has_entries = True

    def nearest(self, point: Point) -> Point:
        return point / summed((point.conj() * point).real, self.axis) ** 0.5

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return vector - point * summed((point.conj() * vector).real, self.axis)

    def retract(self, point: Point, vector: TangentVector) -> Point:
        return self.nearest(point + vector)

    def piece_norms(self, point: Point, vector: TangentVector) -> Array:
        return norms(vector, self.axis)


class SubspaceSphere(UnitNorm):
    """A sphere within a subspace. Pymanopt's retraction lets rounding carry a point out of it."""

    is_portable = False

    def __init__(self, manifold: Manifold) -> None:
        super().__init__(manifold, axis=None)

    def nearest(self, point: Point) -> Point:
        return super().nearest(self.manifold.projection(np.zeros_like(point), point))

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return self.manifold.projection(point, vector)
