"""The conventions and checks that the baselines share."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from stiefel_da._core.domains import split_domains
from stiefel_da._core.validation import check_whole_number, is_auto


class Baseline(BaseEstimator):
    """An estimator on dense or sparse rows from two domains."""

    __metadata_request__fit = {"sample_domain": True}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_rows(self, X: Any, sample_domain: Any) -> tuple[Any, np.ndarray]:
        """Return the validated rows, and a mask of the target's."""
        X = _summed(check_array(X, "csr", dtype=np.float64, ensure_min_samples=2, estimator=self))
        is_target = np.zeros(X.shape[0], dtype=bool)
        if sample_domain is None:
            warnings.warn(
                "No sample_domain was given, so there is nothing to adapt to: every row counts as "
                "source. Pass 0 for each source row and -1 for each target row.",
                stacklevel=3,
            )
        else:
            is_target[split_domains(sample_domain, X.shape[0])[1]] = True
        return X, is_target

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return _summed(validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False))

    def _fitted(self, X: Any) -> Any:
        """Note the features last, so that a refused fit leaves those of the one before."""
        validate_data(self, X, skip_check_array=True)
        return self


def _summed(X: Any) -> Any:
    """An entry stored in parts is their sum, but scikit-learn's norms square each part."""
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_memory(estimator: Any, n_rows: int, n_columns: int, way_out: str) -> None:
    """Refuse a matrix of doubles that exceeds the estimator's `max_gib`."""
    check_positive("max_gib", estimator.max_gib)
    gib = 8 * n_rows * n_columns / 2**30
    if gib > estimator.max_gib:
        size = f"{gib:,.0f}" if gib >= 100 else f"{gib:.3g}"
        raise ValueError(
            f"{type(estimator).__name__} would need a dense {n_rows:,} by {n_columns:,} matrix of "
            f"{size} GiB, and max_gib is {estimator.max_gib:g}. {way_out}, or raise max_gib."
        )


def check_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and float(value) > 0):
        raise ValueError(f"{name} must be a number above 0, not {value!r}.")


def resolve_components(n_components: Any, limit: int, reason: str) -> int:
    if is_auto(n_components):
        return min(100, limit)
    check_whole_number("n_components", n_components)
    if n_components > limit:
        raise ValueError(f"n_components is {n_components}, but {reason}. Use {limit} or fewer.")
    return int(n_components)
