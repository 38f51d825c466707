"""Linear algebra on matrices that are only ever multiplied by, so that sparse data stays sparse."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, aslinearoperator, svds
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.utils.extmath import svd_flip

from stiefel_da.baselines._base import check_positive

_BANDWIDTH_SAMPLE = 1000


def centered(matrix: Any) -> LinearOperator:
    """Subtract each column's mean: H M, with H = I - 11ᵀ/n."""
    operator = aslinearoperator(matrix)
    ones = np.ones((operator.shape[0], 1))
    return operator - aslinearoperator(ones) @ aslinearoperator((operator.T @ ones).T / len(ones))


def lanczos_vectors(n_directions: int) -> int:
    """How many vectors `leading_directions` holds at once."""
    return 2 * n_directions + 1


def leading_directions(operator: LinearOperator, n_directions: int) -> np.ndarray:
    """Return the first right singular vectors as columns, with fixed signs."""
    n_rows, n_columns = operator.shape
    if min(operator.shape) <= lanczos_vectors(n_directions):
        tall = n_rows > n_columns
        dense = operator @ np.eye(n_columns) if tall else (operator.T @ np.eye(n_rows)).T
        directions = np.linalg.svd(dense, full_matrices=False)[2][:n_directions]
    else:
        start = np.random.default_rng(0).standard_normal(min(operator.shape))
        gram = operator @ operator.T if n_rows < n_columns else operator.T @ operator
        if not np.any(gram @ start):
            return np.eye(n_columns, n_directions)  # ARPACK fails on zero; any directions will do.
        _, values, directions = svds(operator, n_directions, v0=start, tol=1e-4)
        directions = directions[np.argsort(-values)]
    return svd_flip(None, directions, u_based_decision=False)[1].T


def resolve_bandwidth(bandwidth: Any, rows: Any) -> float:
    """Return σ: the given number, or the median distance between distinct rows of a sample."""
    if bandwidth != "median":
        check_positive("bandwidth, unless it is 'median',", bandwidth)
        return float(bandwidth)
    sample = rows[np.random.default_rng(0).permutation(rows.shape[0])[:_BANDWIDTH_SAMPLE]]
    distances = euclidean_distances(sample)
    distances = distances[distances > 1e-6 * distances.max()]
    return float(np.median(distances)) if distances.size else 1.0


def gaussian_kernel(rows: Any, others: Any, bandwidth: float) -> np.ndarray:
    """exp(-|a - b|² / (2σ²)) for each row a and each other row b."""
    return rbf_kernel(rows, others, gamma=0.5 / bandwidth**2)
