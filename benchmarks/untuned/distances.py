"""Distances from a point to a minimum, or to the nearest of its copies under a symmetry.

They are in radians on a compact manifold, and relative to the minimum's size on any other. Each
is computed from a difference of the points, and so stays accurate down to rounding.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment


def arc(point: np.ndarray, minimum: np.ndarray) -> float:
    """The geodesic's length between matrices with orthonormal columns, or stacks of them.

    A turn by θ gives the difference a singular value of 2 sin(θ/2). That is exact for unit vectors,
    square matrices and aligned subspaces, and right to third order on a Stiefel manifold.
    """
    chords = np.linalg.svd(point - minimum, compute_uv=False)
    return float(np.linalg.norm(2 * np.arcsin(np.minimum(chords / 2, 1))))


def up_to_basis(point: np.ndarray, minimum: np.ndarray) -> float:
    """For a cost that sees only the columns' span."""
    return arc(point, minimum @ best_turn(point, minimum))


def up_to_signs(point: np.ndarray, minimum: np.ndarray) -> float:
    return arc(point, minimum * np.copysign(1, np.sum(point * minimum, axis=0)))


def up_to_signs_and_order(point: np.ndarray, minimum: np.ndarray) -> float:
    order = linear_sum_assignment(np.abs(point.T @ minimum), maximize=True)[1]
    return up_to_signs(point, minimum[:, order])


def up_to_common_turn(point: np.ndarray, minimum: np.ndarray) -> float:
    """For unit columns, and a cost that sees only their inner products."""
    turned = polar(point @ minimum.conj().T) @ minimum
    return arc(point.T[:, :, None], turned.T[:, :, None])


def relative(point: np.ndarray, minimum: np.ndarray) -> float:
    return float(np.linalg.norm(point - minimum) / np.linalg.norm(minimum))


def best_turn(point: np.ndarray, minimum: np.ndarray) -> np.ndarray:
    """The orthogonal R that brings `minimum @ R` nearest to the point."""
    return polar(minimum.T @ point)


def polar(matrix: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right
