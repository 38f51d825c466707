"""The geodesic flow kernel, as an explicit map."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import StandardScaler, normalize

from stiefel_da._core.validation import is_auto
from stiefel_da.baselines._base import Baseline, check_memory, resolve_components
from stiefel_da.baselines._linalg import centered, lanczos_vectors, leading_directions


class GFK(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Baseline):
    """The geodesic flow kernel (Gong, Shi, Sha and Grauman, CVPR 2012).

    Averages the inner product of two rows over all the subspaces on the shortest path from the
    source's principal subspace to the target's. `transform` gives rows whose plain inner products
    are that kernel. They have `2 * n_components` columns, since the path spans both subspaces.

    Args:
        n_components: The dimension of each subspace. "auto" is half of the features, and at most
            100. With all of the features, both subspaces are the same and nothing is adapted.
        standardize: Give each feature mean 0 and variance 1 over the training rows. Sparse rows
            stay sparse. Both domains are standardised together, so `transform` needs no domain;
            the authors standardise each apart. On tf-idf rows, False keeps the words' weights.
        max_gib: Refuse to build a dense matrix larger than this.

    Attributes:
        components_: Shape (2 * n_components, n_features). The map.
        mean_: Shape (n_features,). A row x becomes `components_ @ (x - mean_)`.
    """

    def __init__(
        self, n_components: int | str = "auto", *, standardize: bool = True, max_gib: float = 4.0
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.max_gib = max_gib

    def fit(self, X: Any, y: Any = None, *, sample_domain: Any = None) -> "GFK":
        """Fit on source rows (`sample_domain` 0 or more) and target rows. `y` is not read."""
        given, (X, is_target) = X, self._training_rows(X, sample_domain)
        masks = [~is_target, is_target] if is_target.any() else [~is_target]
        n_rows, n_features = min(int(mask.sum()) for mask in masks), X.shape[1]
        n_components = resolve_components(
            self.n_components,
            min(n_rows, n_features),
            f"the smaller domain has {n_rows} rows and {n_features} features",
        )
        if is_auto(self.n_components):
            n_components = min(n_components, (n_features + 1) // 2)
        check_memory(
            self,
            max(X.shape),
            lanczos_vectors(n_components),
            "Use fewer components, rows or features",
        )
        self.mean_, scale = np.zeros(n_features), np.ones(n_features)
        if self.standardize:
            scaler = StandardScaler(with_mean=False).set_output(transform="default").fit(X)
            X, self.mean_, scale = scaler.transform(X), scaler.mean_, scaler.scale_
        bases = [leading_directions(centered(X[mask]), n_components) for mask in masks]
        self.components_ = _flow_factor(bases[0], bases[-1]).T / scale
        return self._fitted(given)

    def transform(self, X: Any) -> np.ndarray:
        """Map rows of either domain, to shape (n_samples, 2 * n_components)."""
        return self._new_rows(X) @ self.components_.T - self.components_ @ self.mean_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


def _flow_factor(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return L with LLᵀ = ∫ Φ(t) Φ(t)ᵀ dt, for the geodesic Φ between two orthonormal bases.

    The geodesic turns each principal vector of the source through its angle θ to its partner in
    the target, in a plane of its own. Seen from halfway, the vector is cos(sθ) m + sin(sθ) n for s
    from -1/2 to 1/2, with m along the pair's sum and n along its difference. The cross term
    integrates to 0, and leaves (1 + sin θ/θ)/2 on m and (1 - sin θ/θ)/2 on n.
    """
    left, cosines, right = np.linalg.svd(source.T @ target)
    start, end = source @ left, target @ right.T
    sinc = np.sinc(np.arccos(np.minimum(cosines, 1)) / np.pi)
    halfway, across = normalize(end + start, axis=0), normalize(end - start, axis=0)
    return np.hstack([halfway * np.sqrt((1 + sinc) / 2), across * np.sqrt((1 - sinc) / 2)])
