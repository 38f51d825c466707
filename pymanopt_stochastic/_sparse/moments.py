"""AdaptiveSGD's preconditioner on orthonormal matrices, which needs only small matrices.

A gradient at an orthonormal P is `D + PΩ`, where D leaves the span of P and the skew Ω spins
within it. With H the running mean of their squares, the direction is

    D H^(-1/2) + P S,        S_ij = Ω_ij / √((h_i + h_j) / 2)  on the axes of H

The first term is one side of Shampoo (Gupta, Koren and Singer, 2018). A spin turns two axes at
once, so it is scaled by both, and each axis answers for its share of that spin's square. h is
the spin's own part of H: beside a noisy D, the columns would otherwise never find their order.
"""

from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._geometry.trees import adjoint, skew

#: Step t's square has the weight `t ** -FORGETTING` in H, as in Adafactor (Shazeer and Stern,
#: 2018). H then follows the quick changes at first, and later no one batch biases its own step.
FORGETTING = 0.5
#: H's eigenvalues count as at least this share of the largest, since H can be singular.
EIGENVALUE_FLOOR = 1e-11
#: The spin's share of H counts as at least this, since many costs have no spin but rounding.
SPIN_FLOOR = 1e-4
#: The steps for which one inverse root serves, unless it would make a step too long.
REFRESH_EVERY = 8
#: Too long is this many times the rate, in root mean square over the columns.
LONGEST_STEP = 2


class Moments(NamedTuple):
    """`DᵀD` and Ω, of the gradient over `scale`, which keeps the squares clear of overflow."""

    outer: np.ndarray
    spin: np.ndarray
    scale: float


class Scaling(NamedTuple):
    """The direction `D right_factor + P spin`, where D is the gradient's own."""

    right_factor: np.ndarray
    spin: np.ndarray


class Preconditioner(NamedTuple):
    """What the rule remembers about an orthonormal factor."""

    steps: int
    #: The gradient is measured in this unit, so that its square is clear of overflow.
    unit: float
    #: H, and the spin's part of it.
    mean: np.ndarray
    spin_mean: np.ndarray
    #: At the last refresh: H's eigenvectors, the spin's mean square on each, and H's inverse root.
    axes: np.ndarray
    values: np.ndarray
    inverse_root: np.ndarray


def adaptive_scaling(
    moments: Moments, memory: Preconditioner | None
) -> tuple[Scaling, Preconditioner | None]:
    outer, spin, scale = moments
    if not np.isfinite(outer).all() or not np.isfinite(spin).all():
        raise FloatingPointError("The gradient is NaN or infinite.")
    if memory is None:
        if not (outer.any() or spin.any()):
            return Scaling(outer, spin), None
        one = np.broadcast_to(np.eye(outer.shape[-1]), outer.shape)
        memory = Preconditioner(0, scale, outer, outer, one, np.ones(outer.shape[:-1]), one)
    steps, unit, mean, spin_mean, axes, values, root = memory
    outer, spin = outer * np.square(scale / unit), spin * (scale / unit)

    turns, pairs = adjoint(axes) @ spin @ axes, _pair_means(values)
    shared = turns * np.sqrt(values[..., None, :] / pairs) @ adjoint(axes)
    weight, spin_square = (steps + 1) ** -FORGETTING, adjoint(shared) @ shared
    mean = mean + weight * (outer + spin_square - mean)
    spin_mean = spin_mean + weight * (spin_square - spin_mean)
    turns /= np.sqrt(pairs)
    length = np.vdot(root, outer @ root).real + np.vdot(turns, turns).real
    is_due = steps < REFRESH_EVERY or steps % REFRESH_EVERY == 0
    if is_due or length > LONGEST_STEP**2 * values.size:
        values, axes = np.linalg.eigh(mean)
        largest = np.abs(values).max(axis=-1, keepdims=True)  # Of each matrix in a stack.
        floor = EIGENVALUE_FLOOR * np.maximum(largest, EIGENVALUE_FLOOR * largest.max())
        root = axes / np.sqrt(np.maximum(values, floor)[..., None, :]) @ adjoint(axes)
        of_spin = np.sum(axes.conj() * (spin_mean @ axes), axis=-2).real
        values = np.maximum(of_spin, np.maximum(SPIN_FLOOR * values, floor))
        turns = adjoint(axes) @ spin @ axes / np.sqrt(_pair_means(values))
    scaling = Scaling(root / unit, skew(axes @ turns @ adjoint(axes)))
    return scaling, Preconditioner(steps + 1, unit, mean, spin_mean, axes, values, root)


def _pair_means(values: np.ndarray) -> np.ndarray:
    return (values[..., :, None] + values[..., None, :]) / 2
