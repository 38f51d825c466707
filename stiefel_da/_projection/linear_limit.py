"""The class-aware cost as the bandwidth grows, where it becomes an eigenproblem.

There k(a, b) is 1 - |a - b|² / (2σ²). With the groups' means as the rows of M, the coefficients C,
and the documents' second moment V, the cost is then in proportion to

    trace(Pᵀ (w MᵀCM - V) P),    w = 1 / (4λσ²)

up to the sampling error of the means. Its lowest eigenvectors start the solver.
"""

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import safe_sparse_dot

from stiefel_da._core.domains import Domains, Matrix
from stiefel_da._projection.subspace import leading_subspace
from stiefel_da._projection.terms import Terms

#: w. It has no unit, so the documents' scale does not matter.
CLASS_TERMS_WEIGHT = 30
#: The leading singular vectors that are searched, beyond one for each class.
_SEARCHED = 100


def class_variance_weight(bandwidth: float) -> float:
    """The λ that gives the class terms their weight w."""
    return 1 / (4 * CLASS_TERMS_WEIGHT * bandwidth**2)


def search_space(documents: Matrix, domains: Domains, size: int, n_classes: int) -> np.ndarray:
    """The documents' leading subspace, wide enough to choose `size` directions from."""
    width = min(max(size, _SEARCHED + n_classes), documents.shape[1])
    return leading_subspace(documents, domains, width)


def class_start(documents: Matrix, terms: Terms, space: np.ndarray, size: int) -> np.ndarray:
    """The limit's optimum, within the span of `space` and of the groups' means."""
    columns = np.hstack([space, _means(documents, terms).T])
    span = linalg.qr(columns, mode="economic", overwrite_a=True, check_finite=False)[0]
    return span @ eigenproblem(documents @ span, terms)[1][:, :size].astype(span.dtype)


def eigenproblem(
    points: np.ndarray, terms: Terms, w: float = CLASS_TERMS_WEIGHT
) -> tuple[np.ndarray, np.ndarray]:
    """The limit's axes for dense points: the cost of each, lowest first, and them as columns."""
    means, moment = _means(points, terms), np.zeros((points.shape[1], points.shape[1]))
    for rows, weight in zip(terms.groups, terms.weights, strict=True):
        members = np.asarray(points[rows], dtype=float)
        moment += weight / len(rows) * (members.T @ members)
    return np.linalg.eigh(w * means.T @ terms.coefficients @ means - moment)


def _means(documents: Matrix, terms: Terms) -> np.ndarray:
    sizes = np.array([len(rows) for rows in terms.groups])
    averaging = sparse.csr_array(
        (np.repeat(1 / sizes, sizes), np.concatenate(terms.groups), np.append(0, sizes.cumsum())),
        shape=(len(sizes), documents.shape[0]),
        dtype=documents.dtype,
    )
    return safe_sparse_dot(averaging, documents, dense_output=True)
