"""Which family a manifold belongs to. No other file asks for a manifold's class."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pymanopt_stochastic._geometry.euclidean import Euclidean, MatrixFactor, Subspace
from pymanopt_stochastic._geometry.family import Family
from pymanopt_stochastic._geometry.fixed_rank import FixedRank
from pymanopt_stochastic._geometry.generalized import Generalized, GeneralizedStiefel
from pymanopt_stochastic._geometry.hyperbolic import Hyperbolic
from pymanopt_stochastic._geometry.orthonormal import Group, Orthonormal
from pymanopt_stochastic._geometry.positive import Definite, Positive
from pymanopt_stochastic._geometry.stiefel import CayleyStiefel, ComplexStiefel
from pymanopt_stochastic._geometry.trees import Point, TangentVector
from pymanopt_stochastic._geometry.unit_norm import SubspaceSphere, UnitNorm
from pymanopt_stochastic._pymanopt import Manifold, manifolds, overrides

_FAMILIES: dict[type, Callable[[Manifold], Family]] = {
    manifolds.Stiefel: partial(Orthonormal, has_skew_part=True),
    CayleyStiefel: partial(Orthonormal, has_skew_part=True),
    manifolds.Grassmann: partial(Orthonormal, has_skew_part=False),
    ComplexStiefel: partial(Orthonormal, has_skew_part=True, is_complex=True),
    manifolds.ComplexGrassmann: partial(Orthonormal, has_skew_part=False, is_complex=True),
    GeneralizedStiefel: Generalized,
    manifolds.SpecialOrthogonalGroup: partial(Group, is_complex=False),
    manifolds.UnitaryGroup: partial(Group, is_complex=True),
    manifolds.Sphere: partial(UnitNorm, axis=None),
    manifolds.Oblique: partial(UnitNorm, axis=0),
    manifolds.Elliptope: partial(UnitNorm, axis=1),
    manifolds.ComplexCircle: partial(UnitNorm, axis=()),
    manifolds.SphereSubspaceIntersection: SubspaceSphere,
    manifolds.SphereSubspaceComplementIntersection: SubspaceSphere,
    manifolds.Euclidean: Euclidean,
    manifolds.ComplexEuclidean: Euclidean,
    manifolds.Symmetric: Subspace,
    manifolds.SkewSymmetric: Subspace,
    manifolds.PSDFixedRank: MatrixFactor,
    manifolds.PSDFixedRankComplex: MatrixFactor,
    manifolds.Positive: Positive,
    manifolds.SymmetricPositiveDefinite: Definite,
    manifolds.HermitianPositiveDefinite: Definite,
    manifolds.SpecialHermitianPositiveDefinite: Definite,
    manifolds.PoincareBall: Hyperbolic,
    manifolds.FixedRankEmbedded: FixedRank,
}
_GEOMETRY = (
    "inner_product",
    "norm",
    "projection",
    "transport",
    "embedding",
    "euclidean_to_riemannian_gradient",
)


def family_of(manifold: Manifold) -> Family:
    parent = next((kind for kind in type(manifold).__mro__ if kind in _FAMILIES), None)
    if parent is None:
        return Family(manifold)
    family, has_own = _FAMILIES[parent](manifold), partial(overrides, manifold, parent)
    if isinstance(family, Orthonormal):  # Only its formulas hold under any retraction.
        family.has_own_draw = has_own("random_point")
        if not has_own("retraction"):
            family.recognise_retraction()
    elif has_own("retraction"):
        return Subclass(family)
    return Subclass(family) if has_own(*_GEOMETRY) else family


class Subclass(Family):
    """A manifold that overrides its parent's geometry, so that the parent's formulas may fail."""

    def __init__(self, parent: Family) -> None:
        super().__init__(parent.manifold)
        self._parent, self.is_bounded = parent, parent.is_bounded
        self.projects_rows = parent.projects_rows

    def choose_retraction(self, name: str) -> bool:
        """Ours fit if only the metric is new, and the points are still orthonormal."""
        example = self.random_point(np.random.default_rng(0))
        if self._parent.choose_retraction(name) and not self._parent.fault(example, 1e-5):
            self.retraction = name
        return self.retraction is not None

    def retract(self, point: Point, vector: TangentVector) -> Point:
        if self.retraction:
            return self._parent.retract(point, vector)
        return super().retract(point, vector)
