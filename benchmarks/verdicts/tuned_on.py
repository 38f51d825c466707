"""The problems that had a say in the verdict."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from case import (
    NEAR,
    NEAR_QUARTIC,
    Case,
    is_in_span,
    is_near,
    never,
    orthonormal,
    with_strict_minima,
)
from fits import curve_fit, exponential, two_exponentials
from pymanopt.manifolds import Euclidean, FixedRankEmbedded, Grassmann, Product, Sphere, Stiefel

from pymanopt_stochastic import ComplexStiefel


def problems() -> dict[str, Case]:
    return curve_fits() | {
        "cubes": cubes(None),
        "cubes-from-saddle": cubes(np.eye(6, 3)),
        "basis-on-grassmann": basis_on_grassmann(),
        "procrustes": procrustes(1),
        "procrustes-stack": procrustes(5),
        "unitary-overlap": unitary_overlap(),
        "rank-too-high": rank_too_high(),
        "hinge": hinge(),
        "hinge-just-active": hinge_just_active(),
        "wide-factors": wide_factors(),
        "collinear-columns": collinear_columns(),
        "repeated-eigenvalue": repeated_eigenvalue(),
        "quartic": quartic(),
        "inflection": inflection(),
        "separable-classes": separable_classes(),
    }


def curve_fits() -> dict[str, Case]:
    return {
        "decay": curve_fit(exponential, np.linspace(0, 100, 50), [1, 0.05]),
        "decay-of-counts": curve_fit(exponential, np.linspace(1, 30, 30), [4e4, 0.12]),
        "two-decays": two_exponentials(np.linspace(0, 10, 40), [3, 2, 1, 0.2]),
        "two-slow-decays": two_exponentials(np.linspace(0, 100, 40), [3, 0.2, 1, 0.02]),
        "logistic-growth": curve_fit(
            lambda xp, t, top, rate, shift: top / (1 + xp.exp(shift - rate * t)),
            np.linspace(0, 24, 25),
            [300, 0.5, 5],
        ),
        "michaelis-menten": curve_fit(
            lambda xp, t, top, half: top * t / (half + t),
            np.geomspace(0.02, 2, 20),
            [210, 0.06],
            is_positive=True,
        ),
        "gaussian-peak": curve_fit(
            lambda xp, t, top, centre, width: top * xp.exp(-(((t - centre) / width) ** 2)),
            np.linspace(-5, 10, 40),
            [50, 3, 1.5],
        ),
        "power-law": curve_fit(
            lambda xp, t, size, power: size * xp.exp(power * xp.log(t)),
            np.geomspace(1, 1e4, 25),
            [2e-3, 1.7],
        ),
        "rational": curve_fit(
            lambda xp, t, a, b, c: (a + b * t) / (1 + c * t**2),
            np.linspace(0, 50, 30),
            [5, 12, 0.01],
        ),
        "damped-cosine": curve_fit(
            lambda xp, t, size, rate, pitch: size * xp.exp(-rate * t) * xp.cos(pitch * t),
            np.linspace(0, 12, 40),
            [8, 0.25, 1.3],
        ),
    }


def cubes(start: np.ndarray | None) -> Case:
    """The least is -6. At `eye(6, 3)` the cost, its gradient and its Hessian are all zero."""
    weights = np.array([0, 0, 0, 3, 2, 1])
    return with_strict_minima(Stiefel(6, 3), lambda x: -anp.sum(weights @ x**3), start=start)


def basis_on_grassmann() -> Case:
    """The cost changes with the basis, so it is no function of a subspace, and has no minimum."""
    matrix, weights = np.diag(np.arange(1.0, 9)), np.array([1, 2, 3])
    return Case(Grassmann(8, 3), lambda x: anp.sum(weights * x * (matrix @ x)), never)


def procrustes(count: int) -> Case:
    """Each matrix has a local minimum for either determinant, and one of them is lower."""
    rng, shape = np.random.default_rng(0), (count,) if count > 1 else ()
    source, target = rng.standard_normal((2, *shape, 12, 4))
    left, _, right = np.linalg.svd(source.swapaxes(-1, -2) @ target)
    return with_strict_minima(
        Stiefel(4, 4, k=count), lambda x: anp.sum((source @ x - target) ** 2), best=left @ right
    )


def unitary_overlap() -> Case:
    """Zero by cancellation, wherever each column is the target's up to a phase."""
    rng = np.random.default_rng(0)
    target = np.linalg.qr(rng.standard_normal((6, 6)) + 1j * rng.standard_normal((6, 6)))[0]
    return Case(
        ComplexStiefel(6, 6),
        lambda u: anp.sum(1 - anp.abs(anp.diag(anp.conj(u).T @ target)) ** 2),
        lambda u: is_near(np.abs(u.conj().T @ target), np.eye(6)),
    )


def rank_too_high() -> Case:
    """The target has rank 3, so it lies on the manifold's edge. It counts as the minimum."""
    rng = np.random.default_rng(0)
    target = rng.standard_normal((20, 3)) @ rng.standard_normal((3, 10))
    return Case(
        FixedRankEmbedded(20, 10, 5),
        lambda u, s, vt: anp.sum(((u * s) @ vt - target) ** 2),
        lambda point: is_near((point[0] * point[1]) @ point[2], target),
    )


def hinge() -> Case:
    """Exactly zero wherever no entry is negative."""
    return Case(Euclidean(5), _squared_hinge, lambda x: is_near(x, np.maximum(x, 0)))


def hinge_just_active() -> Case:
    """Two entries of the minimum lie where the second derivative jumps."""
    target = np.array([1, 0, 0, 2, -1.1])
    return Case(
        Euclidean(5),
        lambda x: anp.sum((x - target) ** 2) + 10 * _squared_hinge(x),
        lambda x: is_near(x, np.where(target < 0, target / 11, target)),
    )


def wide_factors() -> Case:
    """Factors of rank 4 for a matrix of rank 2. Every local minimum fits it exactly."""
    rng = np.random.default_rng(0)
    target = rng.standard_normal((7, 2)) @ rng.standard_normal((2, 5))
    return Case(
        Product([Euclidean(7, 4), Euclidean(4, 5)]),
        lambda left, right: anp.sum((left @ right - target) ** 2),
        lambda point: is_near(point[0] @ point[1], target),
    )


def collinear_columns() -> Case:
    """Least squares with 8 columns of rank 5, and so a flat valley of minima."""
    rng = np.random.default_rng(0)
    rows = rng.integers(-9, 10, (40, 5)) @ rng.integers(-3, 4, (5, 8)).astype(float)
    targets, inverse = 100 * rng.standard_normal(40), np.linalg.pinv(rows, 1e-10)
    return Case(
        Euclidean(8),
        lambda w: anp.mean((rows @ w - targets) ** 2),
        lambda w: is_near(w, w - inverse @ (rows @ w - targets)),
    )


def repeated_eigenvalue() -> Case:
    """The least eigenvalue is threefold, so the minima form a sphere."""
    axes = orthonormal(np.random.default_rng(0), 10, 10)
    matrix = axes * [1, 1, 1, 1.5, 2, 3, 5, 8, 13, 21] @ axes.T
    return Case(Sphere(10), lambda x: x @ matrix @ x, lambda x: is_in_span(x, axes[:, :3]))


def quartic() -> Case:
    """Flat to fourth order along two axes, and quadratic along two."""
    axes, centre = orthonormal(np.random.default_rng(0), 4, 4), np.array([1, -2, 0.5, 3])

    def cost(x: Any) -> Any:
        offset = axes @ (x - centre)
        return 1 + anp.sum(offset[:2] ** 4) + anp.sum(offset[2:] ** 2)

    def is_minimum(x: np.ndarray) -> bool:
        steep = np.linalg.norm(axes[2:] @ (x - centre))
        return is_near(x, centre, NEAR_QUARTIC) and steep <= NEAR * np.linalg.norm(centre)

    return Case(Euclidean(4), cost, is_minimum)


def inflection() -> Case:
    """`u³ + u⁴/4` is stationary at 0, which attracts from above. Its only minimum is at -3."""
    centre = np.array([-1.0, -2.0, -0.5])
    return Case(
        Euclidean(3),
        lambda x: anp.sum((x - centre) ** 3 + (x - centre) ** 4 / 4),
        lambda x: is_near(x, centre - 3),
    )


def separable_classes() -> Case:
    """The logistic loss falls for ever along a separating direction."""
    rows = np.random.default_rng(0).standard_normal((30, 3))
    signed = rows * np.sign(rows @ [1, -2, 0.5])[:, None]
    return Case(Euclidean(3), lambda w: anp.mean(anp.logaddexp(0, -signed @ w)), never)


def _squared_hinge(x: Any) -> Any:
    return anp.sum(anp.maximum(0, -x) ** 2)
