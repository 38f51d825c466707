"""Retractions on the Stiefel manifold, for an n by p point or a stack of them.

Each costs O(n p²) and forms no n by n matrix. Each also removes the rounding error that its
point arrives with, so that error cannot build up over a run. On complex points, read ᵀ as the
conjugate transpose.
"""

import math
from collections.abc import Callable

import numpy as np

from pymanopt_stochastic._geometry.trees import adjoint

Retraction = Callable[[np.ndarray, np.ndarray], np.ndarray]


def cayley(point: np.ndarray, tangent_vector: np.ndarray) -> np.ndarray:
    """`(2P + D) J⁻¹ - P`, where `Ω = Pᵀξ`, `D = ξ - PΩ` and `J = I + DᵀD/4 - Ω/2`.

    This is `(I - W/2)⁻¹ (I + W/2) P` for the skew `W = ZPᵀ - PZᵀ`, with `Z = ξ - PΩ/2`.
    """
    if _is_enormous(tangent_vector):
        return _cayley_by_eigenvalues(point, tangent_vector)
    identity = np.eye(point.shape[-1], dtype=point.dtype)
    spin = adjoint(point) @ tangent_vector
    outward = tangent_vector - point @ spin
    denominator = identity + adjoint(outward) @ outward / 4 - spin / 2
    return tidy((2 * point + outward) @ np.linalg.inv(denominator) - point)


def qr(point: np.ndarray, tangent_vector: np.ndarray) -> np.ndarray:
    """`(P + ξ) L⁻ᵀ`, where `LLᵀ = I + ξᵀξ`. L's diagonal is positive: no column flips."""
    moved = point + tangent_vector
    if _is_enormous(tangent_vector):
        return orthonormalize(moved)
    return moved @ inverse_cholesky(adjoint(moved) @ moved)


def polar(point: np.ndarray, tangent_vector: np.ndarray) -> np.ndarray:
    """`(P + ξ) (I + ξᵀξ)^(-1/2)`, the point of the manifold nearest to `P + ξ`."""
    moved = point + tangent_vector
    if _is_enormous(tangent_vector):
        return nearest_orthonormal(moved)
    return moved @ inverse_square_root(adjoint(moved) @ moved)


RETRACTIONS: dict[str, Retraction] = {"cayley": cayley, "qr": qr, "polar": polar}


def inverse_cholesky(gram: np.ndarray) -> np.ndarray:
    """`L⁻ᵀ`, where `LLᵀ = gram`."""
    return np.linalg.inv(adjoint(np.linalg.cholesky(gram)))


def inverse_square_root(gram: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(gram)
    return (vectors / np.sqrt(values)[..., None, :]) @ adjoint(vectors)


def orthonormalize(matrix: np.ndarray) -> np.ndarray:
    """The Q of a Householder QR, with signs that make R's diagonal positive."""
    basis, triangle = np.linalg.qr(matrix)
    diagonal = np.diagonal(triangle, axis1=-2, axis2=-1)[..., None, :]
    diagonal = np.where(diagonal == 0, 1, diagonal)
    return basis * (diagonal / np.abs(diagonal))


def uniform(normal: Callable[..., np.ndarray], model: np.ndarray) -> np.ndarray:
    """A uniformly random point: the Q of a Gaussian matrix, which `normal(shape)` draws."""
    gaussian = normal(model.shape)
    if np.iscomplexobj(model):
        gaussian = gaussian + 1j * normal(model.shape)
    if model.shape[-2] < 4 * model.shape[-1] + 4:
        return orthonormalize(gaussian)
    # A tall one is well conditioned, so Cholesky QR is accurate on it.
    return gaussian @ inverse_cholesky(adjoint(gaussian) @ gaussian)


def not_orthonormal(matrix: np.ndarray, tolerance: float) -> str | None:
    error = np.abs(adjoint(matrix) @ matrix - np.eye(matrix.shape[-1])).max()
    if error <= tolerance:
        return None
    return f"its columns are not orthonormal (max |PᵀP - I| is {error:.2g}); try numpy.linalg.qr"


def tidy(point: np.ndarray) -> np.ndarray:
    """Remove the rounding error from a nearly orthonormal matrix, by one Newton-Schulz step."""
    error = adjoint(point) @ point - np.eye(point.shape[-1], dtype=point.dtype)
    if np.abs(error).max() < 32 * np.finfo(point.dtype).eps:
        return point
    return point - point @ (error / 2)


def largest_safe_step(dtype: np.dtype) -> float:
    """The |ξ|² up to which the short formulas hold their accuracy: their error is eps |ξ|²."""
    return 1 / math.sqrt(math.sqrt(np.finfo(dtype).eps))


def _is_enormous(tangent_vector: np.ndarray) -> bool:
    square = np.vdot(tangent_vector, tangent_vector).real
    return not square < largest_safe_step(tangent_vector.dtype)


def _cayley_by_eigenvalues(point: np.ndarray, tangent_vector: np.ndarray) -> np.ndarray:
    """The Cayley transform within the span of P and ξ, as a rotation of each eigenplane of W."""
    basis = np.linalg.qr(np.concatenate([point, tangent_vector], axis=-1))[0]
    start, velocity = adjoint(basis) @ point, adjoint(basis) @ tangent_vector
    half = (velocity - start @ (adjoint(start) @ velocity) / 2) @ adjoint(start)
    speeds, planes = np.linalg.eigh(1j * (half - adjoint(half)))
    turned = planes * np.exp(-2j * np.arctan(speeds / 2))[..., None, :]
    end = turned @ (adjoint(planes) @ start)
    return basis @ nearest_orthonormal(end if np.iscomplexobj(point) else end.real)


def nearest_orthonormal(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right
