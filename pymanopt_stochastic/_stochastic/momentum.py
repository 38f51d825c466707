"""The adaptive rule with momentum, on orthonormal matrices. The PyTorch optimizer's is the same.

With D, Ω and H as in `moments.py`, Nesterov's look-ahead means of D and Ω are scaled on H's axes:

    D_ij / √H_jj        Ω_ij / √((h_i + h_j) / 2)

An axis whose gradient is above the average keeps part of that lead, or one that has far to go would
crawl among the many that are only noise. The result is divided by its own running root mean
square, so the pace holds under heavy noise, of which the means keep little.

The diagonals are current at every step, as in SOAP (Vyas et al., 2024), so the axes can be found
seldom, and on steps that are known beforehand.
"""

from typing import Any, NamedTuple

import numpy as np

from pymanopt_stochastic._geometry.trees import adjoint, magnitude, skew
from pymanopt_stochastic._sparse.moments import (
    EIGENVALUE_FLOOR,
    FORGETTING,
    LONGEST_STEP,
    SKEW_FLOOR,
)

#: No axis turns more than this many times as fast as another.
LEAD = 4
#: H soon forgets, so it takes in its off-diagonal entries only for so many steps before a refresh.
WINDOW = 32


def interval(columns: int) -> int:
    """The steps between two refreshes of the axes, once a run is under way."""
    return max(2 * WINDOW, columns // 4)


def next_refresh(steps: int, columns: int) -> int:
    """The count, from `steps` on, at which the axes are found anew.

    >>> sorted({next_refresh(steps, 10) for steps in range(150)})
    [1, 2, 4, 8, 16, 32, 64, 128, 192]
    """
    if steps <= WINDOW:
        return 1 << max(steps - 1, 0).bit_length()
    return steps + -steps % interval(columns)


def is_in_window(steps: Any, columns: int) -> Any:
    return (steps <= WINDOW) | (-steps % interval(columns) < WINDOW)


class Memory(NamedTuple):
    """The matrices are on the `axes`, and in a `unit` that keeps their squares finite."""

    steps: int
    unit: float
    axes: np.ndarray
    mean: np.ndarray
    #: The spin's share of H's diagonal, so that h is their product.
    shares: np.ndarray
    #: The running mean of D above that of Ω.
    velocity: np.ndarray
    square: np.ndarray


def smoothed_direction(
    outward: np.ndarray, spin: np.ndarray, momentum: float, memory: Memory | None
) -> tuple[np.ndarray, np.ndarray, Memory | None]:
    """From the gradient's D and Ω to the direction's."""
    columns = spin.shape[-1]
    if memory is None:
        if not (unit := magnitude([outward, spin])):
            return outward, spin, None
        one, ones = np.eye(columns) + 0 * spin, np.ones(spin[..., :1, :].shape)
        velocity = 0 * np.concatenate([outward, spin], -2)
        memory = Memory(0, unit, one, 0 * one, ones, velocity, 0 * ones[..., :1])
    steps, unit, axes, mean, shares, velocity, square = memory
    steps, weight = steps + 1, (steps + 1) ** -FORGETTING
    parts = _turned(np.concatenate([outward, spin], -2) / unit, axes)
    velocity = momentum * velocity + (1 - momentum) * parts
    ahead = momentum * velocity + (1 - momentum) * parts

    # A spin turns two axes at once, and each answers for its share.
    before = shares * _diagonal(mean)
    parts[..., -columns:, :] *= np.sqrt(before / _pair_means(before))
    if is_in_window(steps, columns):
        mean = (1 - weight) * mean + weight * adjoint(parts) @ parts
    else:
        mean = (1 - weight) * mean + weight * _squares(parts, -2) * np.eye(columns)
    shares = (1 - weight) * before + weight * _squares(parts[..., -columns:, :], -2)
    shares /= _diagonal(mean)
    if steps == next_refresh(steps, columns):
        values, change = np.linalg.eigh(mean)
        axes, mean = axes @ change, values[..., None] * np.eye(columns)
        shares = shares @ np.abs(change) ** 2
        velocity, ahead = _turned(velocity, change), _turned(ahead, change)
    shares, diagonal = np.maximum(shares, SKEW_FLOOR), _diagonal(mean)

    diagonal /= np.clip(diagonal / diagonal.mean(-1, keepdims=True), 1, LEAD**2)
    rows = np.broadcast_to(diagonal, outward.shape)
    roots = np.sqrt(np.concatenate([rows, _pair_means(shares * diagonal)], -2))
    scaled = ahead / roots
    latest = _squares(scaled, (-2, -1)) / columns
    square = (1 - weight) * square + weight * latest
    size = np.sqrt(np.maximum(square, latest / LONGEST_STEP**2) + np.finfo(float).tiny)
    direction = _turned(scaled / size, adjoint(axes))
    memory = Memory(steps, unit, axes, mean, shares, velocity, square)
    return direction[..., :-columns, :], direction[..., -columns:, :], memory


def _turned(parts: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """D above Ω, on other axes."""
    parts, columns = parts @ axes, axes.shape[-1]
    parts[..., -columns:, :] = skew(adjoint(axes) @ parts[..., -columns:, :])
    return parts


def _diagonal(mean: np.ndarray) -> np.ndarray:
    """As a row, and floored."""
    values = np.diagonal(mean, axis1=-2, axis2=-1).real[..., None, :].astype(float)
    floor = EIGENVALUE_FLOOR * values.max(axis=-1, keepdims=True) + 1e-290
    return np.maximum(values, floor)


def _pair_means(row: np.ndarray) -> np.ndarray:
    return (row + adjoint(row)) / 2


def _squares(matrices: np.ndarray, axis: int | tuple[int, int]) -> np.ndarray:
    return np.sum(np.abs(matrices) ** 2, axis=axis, keepdims=True)
