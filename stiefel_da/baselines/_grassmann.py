"""The paper's GrExp: its own cost, on the Grassmann manifold."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymanopt.manifolds import Grassmann
from sklearn.utils import Tags

from stiefel_da._core.domains import Domains, Matrix
from stiefel_da._projection.estimator import StiefelProjection
from stiefel_da.baselines._base import check_memory, resolve_components


class GeodesicGrassmann(Grassmann):
    """Pymanopt's Grassmann manifold, stepping along geodesics instead of its polar retraction."""

    def retraction(self, point: np.ndarray, tangent_vector: np.ndarray) -> np.ndarray:
        """The exponential map, P V cos(S) Vᵀ + U sin(S) Vᵀ for ξ = U S Vᵀ.

        Pymanopt's ``exp`` gives the same subspace, by an SVD and a QR of tall matrices. Here V and
        S come from the small ξᵀξ, and only the directions that turn are touched.
        """
        squares, axes = np.linalg.eigh(tangent_vector.T @ tangent_vector)
        turning = squares > 1e-14 * squares[-1]
        angles, axes = np.sqrt(squares[turning]), axes[:, turning]
        # Projecting once more keeps rounding errors in PᵀP from feeding on themselves.
        outward = self.projection(point, tangent_vector @ axes)
        change = point @ axes * (np.cos(angles) - 1) + outward * np.sinc(angles / np.pi)
        return point + change @ axes.T


class GrassmannProjection(StiefelProjection):
    """The paper's GrExp, after Baktashmotlagh, Harandi, Lovell and Salzmann (ICCV 2013).

    The cost, solver, arguments and attributes are those of `StiefelProjection`, but steps follow
    the Grassmann manifold's exponential map, so there is no `retraction` to choose. Each step
    touches all n_features by n_components entries of the point.

    Args:
        max_gib: Refuse to build a dense matrix larger than this.
    """

    _manifold = GeodesicGrassmann
    retraction: Any = None

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        variance_weight: float = 5.0,
        bandwidth: float | str = "median",
        step_size: float | str | Callable[[int], float] = "auto",
        batch_size: int | str = "auto",
        max_iter: int | str = "auto",
        init: str | ArrayLike = "svd",
        n_init: int = 1,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        max_gib: float = 4.0,
    ) -> None:
        self.n_components = n_components
        self.variance_weight = variance_weight
        self.bandwidth = bandwidth
        self.step_size = step_size
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.init = init
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.max_gib = max_gib

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _prepare(self, X: Matrix, domains: Domains) -> tuple[int, np.ndarray | None, float]:
        n_features = X.shape[1]
        size = resolve_components(self.n_components, n_features, f"X has {n_features} features")
        check_memory(self, n_features, size, "Use fewer components or features")
        return super()._prepare(X, domains)
