"""The pieces that several problems are made of."""

from collections.abc import Callable
from functools import partial
from typing import Any

import autograd.numpy as anp
import distances
import numpy as np
import pymanopt
from case import Case, Truth
from pymanopt.manifolds import Euclidean, Grassmann, Product, Stiefel
from pymanopt.manifolds.manifold import Manifold
from scipy.linalg import subspace_angles
from scipy.sparse import csc_array
from scipy.special import softmax

#: Against the exact minimiser, this share of its sampling error adds 5% to the total error.
SAMPLING_SHARE = 1 / 3
#: Noiseless problems have no sampling error. Four digits will do, as a ratio or as an angle.
FOUR_DIGITS, FOUR_DIGITS_IN_DEGREES = 1e-4, 0.005


def least_variance(
    rng: np.random.Generator, rows: np.ndarray, truth: np.ndarray, *, is_ordered: bool
) -> Case:
    """The rows' flattest directions, as many as `truth` has: in order, or only their span."""
    size, rank = truth.shape
    answer = leading_axes(rows, size)[:, : -rank - 1 : -1]
    weights = np.arange(rank, 0, -1) if is_ordered else 1
    angle = column_angle if is_ordered else subspace_angle
    return Case(
        (Stiefel if is_ordered else Grassmann)(size, rank),
        orthonormal(rng, size, rank),
        rows,
        cost=lambda projected: anp.sum(projected**2 * weights) / len(projected),
        gradient=lambda projected: projected * (2 * weights / len(projected)),
        truth=Truth(answer, distances.up_to_signs if is_ordered else distances.up_to_basis),
        error=partial(angle, answer),
        measure="worst column angle, °" if is_ordered else "worst angle, °",
        negligible=SAMPLING_SHARE * angle(answer, truth),
        is_projection=True,
    )


def with_euclidean(manifold: Manifold, *arrays: np.ndarray) -> Product:
    """The product of a manifold and a Euclidean factor for each array."""
    return Product([manifold, *(Euclidean(*array.shape) for array in arrays)])


def orthonormal(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """A uniformly random matrix with orthonormal columns."""
    q, r = np.linalg.qr(rng.standard_normal((rows, columns)))
    return q * np.sign(np.diag(r))


def complex_normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Circular normal entries of unit variance."""
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def unit_columns(array: np.ndarray) -> np.ndarray:
    return array / np.linalg.norm(array, axis=0)


def scatter(indices: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Add each of the values to the one of `count` rows that its index names."""
    size = len(indices)
    adder = csc_array((np.ones(size), indices, np.arange(size + 1)), shape=(count, size))
    return (adder @ values.reshape(size, -1)).reshape(count, *values.shape[1:])


def leading_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """The leading eigenvectors of the rows' second moment, largest first."""
    return np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count]


def whitener(rows: np.ndarray) -> np.ndarray:
    """The inverse square root of the rows' second moment."""
    values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
    return vectors / np.sqrt(values) @ vectors.T


def subspace_angle(a: np.ndarray, b: np.ndarray) -> float:
    """The largest principal angle, in degrees."""
    return float(np.degrees(subspace_angles(a, b).max()))


def column_angle(a: np.ndarray, b: np.ndarray) -> float:
    """The largest angle between a column and its counterpart, in degrees, whatever the signs."""
    return max(subspace_angle(a[:, [j]], b[:, [j]]) for j in range(a.shape[1]))


def cross_entropy(scores: Any, labels: np.ndarray) -> Any:
    scores = scores - anp.max(scores, axis=1, keepdims=True)
    chosen = scores[np.arange(len(labels)), labels]
    return anp.mean(anp.log(anp.sum(anp.exp(scores), axis=1)) - chosen)


def cross_entropy_gradient(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    slope = softmax(scores, axis=1)
    slope[np.arange(len(labels)), labels] -= 1
    return slope / len(labels)


def quadratic_problem(manifold: Manifold, apply: Callable[[Any], Any]) -> pymanopt.Problem:
    """The cost ⟨X, apply(X)⟩ of a self-adjoint linear map, with its exact derivatives."""
    decorate = pymanopt.function.numpy(manifold)
    return pymanopt.Problem(
        manifold,
        decorate(lambda point: np.vdot(point, apply(point)).real),
        euclidean_gradient=decorate(lambda point: 2 * apply(point)),
        euclidean_hessian=decorate(lambda _, vector: 2 * apply(vector)),
    )
