"""TCA and JDA: one eigenproblem, which JDA solves again and again with more means to match."""

from typing import Any

import numpy as np
from scipy.sparse import identity
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from stiefel_da._core.validation import check_whole_number, encode_labels
from stiefel_da.baselines._base import Baseline, check_memory, check_positive, resolve_components
from stiefel_da.baselines._linalg import (
    centered,
    gaussian_kernel,
    lanczos_vectors,
    leading_directions,
    resolve_bandwidth,
)

_KERNELS = ("linear", "rbf", "primal")


class _TransferComponents(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Baseline):
    """Directions A of a feature matrix F that keep its variance and match chosen means.

    Each column of a matrix E of contrasts takes one mean of rows from another, and M = EEᵀ scaled
    to unit Frobenius norm. A holds the leading solutions of

        FᵀHF a = φ (FᵀMF + μI) a.
    """

    n_components: int | str
    kernel: str
    bandwidth: float | str
    regularization: float
    normalize: bool

    def transform(self, X: Any) -> np.ndarray:
        """Project rows of either domain, to shape (n_samples, n_components)."""
        return self._scaled(self._features(self._scaled(self._new_rows(X))) @ self.eigenvectors_)

    @property
    def _n_features_out(self) -> int:
        return self.eigenvectors_.shape[1]

    def _scaled(self, rows: Any) -> Any:
        return normalize(rows) if self.normalize else rows

    def _features(self, rows: Any) -> LinearOperator:
        if self.kernel == "primal":
            return aslinearoperator(rows)
        if self.kernel == "linear":
            return aslinearoperator(rows) @ aslinearoperator(self.X_fit_.T)
        check_memory(
            self, rows.shape[0], self.X_fit_.shape[0], "Use fewer rows, or kernel='linear'"
        )
        return aslinearoperator(gaussian_kernel(rows, self.X_fit_, self.bandwidth_))

    def _prepare(self, X: Any) -> tuple[LinearOperator, int]:
        """Check the settings, and return F and the number of components."""
        if self.kernel not in _KERNELS:
            raise ValueError(f"Unknown kernel {self.kernel!r}. Choose one of {_KERNELS}.")
        check_positive("regularization", self.regularization)
        shape = X.shape if self.kernel != "rbf" else (X.shape[0], X.shape[0])
        n_components = resolve_components(
            self.n_components, min(shape), f"X has {X.shape[0]} rows and {X.shape[1]} features"
        )
        check_memory(
            self,
            max(shape),
            lanczos_vectors(n_components),
            "Use fewer components, rows or features",
        )
        rows = self._scaled(X)
        if self.kernel != "primal":
            self.X_fit_ = rows.copy()
        if self.kernel == "rbf":
            self.bandwidth_ = resolve_bandwidth(self.bandwidth, rows)
        return self._features(rows), n_components

    def _solve(self, features: LinearOperator, contrasts: np.ndarray, n_components: int) -> None:
        # FᵀMF = U S² Uᵀ has rank at most that of E, so W = (I + FᵀMF/μ)^(-1/2) is I plus a thin
        # product, and a = Wv for the leading right singular vectors v of HFW.
        size = np.linalg.norm(contrasts.T @ contrasts) or 1.0
        gaps, lengths, _ = np.linalg.svd(features.T @ contrasts, full_matrices=False)
        shrinkage = 1 - (1 + lengths**2 / (size * self.regularization)) ** -0.5
        thin = aslinearoperator(gaps * shrinkage) @ aslinearoperator(gaps.T)
        whitener = aslinearoperator(identity(len(gaps))) - thin
        directions = leading_directions(centered(features) @ whitener, n_components)
        self.eigenvectors_: np.ndarray = whitener @ directions


def _contrast(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Weights that take the mean of some rows from that of others; zero if either has none."""
    if not (source.any() and target.any()):
        return np.zeros(len(source))
    return source / source.sum() - target / target.sum()


class TCA(_TransferComponents):
    """Transfer component analysis (Pan, Tsang, Kwok and Yang, IEEE TNN 2011).

    Finds the directions of greatest variance among those along which the domains' means agree.
    The MMD matrix is scaled to unit norm, as in JDA's published code, so one μ suits any number of
    rows. Components are not whitened.

    Args:
        n_components: "auto" is 100, or as many as the data allows.
        kernel: "linear", "rbf" or "primal". What is projected: a row's kernel with every training
            row, or ("primal") its features. Only "rbf" needs a matrix of all pairs of rows.
        bandwidth: σ of the "rbf" kernel. "median" is the median distance between rows.
        regularization: μ. Raising it matches the means less, and tends to PCA.
        normalize: Scale rows to unit length, before and after the projection.
        max_gib: Refuse to build a dense matrix larger than this.

    Attributes:
        eigenvectors_: Shape (n_training_rows, n_components). With the "primal" kernel, it has a row
            for each feature instead.
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        kernel: str = "linear",
        bandwidth: float | str = "median",
        regularization: float = 1.0,
        normalize: bool = True,
        max_gib: float = 4.0,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.regularization = regularization
        self.normalize = normalize
        self.max_gib = max_gib

    def fit(self, X: Any, y: Any = None, *, sample_domain: Any = None) -> "TCA":
        """Fit on source rows (`sample_domain` 0 or more) and target rows. `y` is not read."""
        given, (X, is_target) = X, self._training_rows(X, sample_domain)
        features, n_components = self._prepare(X)
        self._solve(features, _contrast(~is_target, is_target)[:, None], n_components)
        return self._fitted(given)


class JDA(_TransferComponents):
    """Joint distribution adaptation (Long, Wang, Ding, Sun and Yu, ICCV 2013).

    Starts as `TCA`. Each later round guesses the labels of the projected target rows, and matches
    the mean of each class across the domains too.

    Args:
        n_components: As in `TCA`.
        kernel: As in `TCA`.
        bandwidth: As in `TCA`.
        regularization: As in `TCA`.
        normalize: As in `TCA`.
        max_gib: As in `TCA`.
        classifier: Guesses the target's labels. The default is the authors' nearest neighbour,
            which is poor on text; `LinearSVC()` does better there.
        max_iter: The most rounds. The fit ends sooner if the target's labels stop changing.

    Attributes:
        eigenvectors_: As in `TCA`.
        n_iter_: The number of iterations that were run.
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        kernel: str = "linear",
        bandwidth: float | str = "median",
        regularization: float = 1.0,
        normalize: bool = True,
        classifier: Any = None,
        max_iter: int = 10,
        max_gib: float = 4.0,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.regularization = regularization
        self.normalize = normalize
        self.classifier = classifier
        self.max_iter = max_iter
        self.max_gib = max_gib

    def fit(self, X: Any, y: Any, *, sample_domain: Any = None) -> "JDA":
        """Fit on source rows (`sample_domain` 0 or more) with their labels, and target rows."""
        check_whole_number("max_iter", self.max_iter)
        given, (X, is_target) = X, self._training_rows(X, sample_domain)
        is_source = ~is_target
        if y is None:
            raise ValueError("JDA requires y to be passed, but the target y is None.")
        classes, source_labels = encode_labels(y, np.flatnonzero(is_source), X.shape[0])
        features, n_components = self._prepare(X)

        classifier = KNeighborsClassifier(1) if self.classifier is None else clone(self.classifier)
        labels = np.full(X.shape[0], -1)  # The target's are unknown in the first round.
        labels[is_source] = source_labels
        # As in the authors' code, the overall means count as much as all the classes' together.
        overall = np.sqrt(len(classes)) * _contrast(is_source, is_target)
        self.n_iter_ = 0
        while self.n_iter_ < self.max_iter:
            self.n_iter_ += 1
            members = labels == np.arange(len(classes))[:, None]
            by_class = [_contrast(is_source & member, is_target & member) for member in members]
            self._solve(features, np.column_stack([overall, *by_class]), n_components)
            if not is_target.any():
                break
            projected = self._scaled(features @ self.eigenvectors_)
            guesses = classifier.fit(projected[is_source], source_labels).predict(
                projected[is_target]
            )
            if np.array_equal(labels[is_target], guesses):
                break
            labels[is_target] = guesses
        return self._fitted(given)
