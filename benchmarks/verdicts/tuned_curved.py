"""The degenerate costs on curved manifolds that had a say in the verdict."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from case import NEAR_QUARTIC, Case, is_in_span, is_near, never, orthonormal, with_strict_minima
from pymanopt.manifolds import (
    FixedRankEmbedded,
    Grassmann,
    Oblique,
    SpecialOrthogonalGroup,
    Sphere,
    Stiefel,
    SymmetricPositiveDefinite,
)

from pymanopt_stochastic import ComplexStiefel


def problems() -> dict[str, Case]:
    return {
        "cubes": cubes(None),
        "cubes-from-saddle": cubes(np.eye(6, 3)),
        "basis-on-grassmann": basis_on_grassmann(),
        "procrustes": procrustes(1),
        "procrustes-stack": procrustes(5),
        "unitary-overlap": unitary_overlap(),
        "rank-too-high": rank_too_high(),
        "repeated-eigenvalue": repeated_eigenvalue(),
        "sphere-cubes": sphere_cubes(None),
        "sphere-cubes-from-saddle": sphere_cubes(np.eye(5)[0]),
        "tied-subspace": tied_subspace(),
        "tight-frame": tight_frame(),
        "aligned-rotation": aligned_rotation(),
        "quartic-on-sphere": quartic_on_sphere(),
        "margin-on-stiefel": margin_on_stiefel(),
        "singular-covariance": singular_covariance(),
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


def repeated_eigenvalue() -> Case:
    """The least eigenvalue is threefold, so the minima form a sphere."""
    axes = orthonormal(np.random.default_rng(0), 10, 10)
    matrix = axes * [1, 1, 1, 1.5, 2, 3, 5, 8, 13, 21] @ axes.T
    return Case(Sphere(10), lambda x: x @ matrix @ x, lambda x: is_in_span(x, axes[:, :3]))


def sphere_cubes(start: np.ndarray | None) -> Case:
    """The first two axes span a circle of saddles that are flat to second order."""
    weights = np.array([0, 0, 1, 2, 4])
    return with_strict_minima(Sphere(5), lambda x: weights @ x**3, start=start)


def tied_subspace() -> Case:
    """The third to fifth eigenvalues tie, so a best subspace holds any one line of their span."""
    axes = orthonormal(np.random.default_rng(1), 9, 9)
    matrix = axes * [900, 400, 100, 100, 100, 60, 10, 1, 0] @ axes.T
    return Case(
        Grassmann(9, 3),
        lambda x: -anp.trace(x.T @ matrix @ x),
        lambda x: is_in_span(x, axes[:, :5]) and is_in_span(axes[:, :2], x),
    )


def tight_frame() -> Case:
    """The frame potential of 7 unit vectors, less its least value. Its minima are tight frames."""
    return Case(
        Oblique(3, 7),
        lambda x: anp.sum((x.T @ x) ** 2) - 49 / 3,
        lambda x: is_near(x @ x.T, 7 / 3 * np.eye(3)),
    )


def aligned_rotation() -> Case:
    """Zero by cancellation at any rotation that takes one direction to another."""
    source, target = orthonormal(np.random.default_rng(1), 4, 2).T
    return Case(
        SpecialOrthogonalGroup(4),
        lambda x: 1e3 * (1 - target @ x @ source),
        lambda x: is_near(x @ source, target),
    )


def quartic_on_sphere() -> Case:
    """One less the cosine is quadratic in the angle, and this is its square."""
    pole = orthonormal(np.random.default_rng(1), 6, 1)[:, 0]
    return Case(Sphere(6), lambda x: (1 - pole @ x) ** 2, lambda x: is_near(x, pole, NEAR_QUARTIC))


def margin_on_stiefel() -> Case:
    """Squared hinges on the entries, each of which is just active at the nearest point."""
    target = orthonormal(np.random.default_rng(1), 5, 2)
    return Case(
        Stiefel(5, 2),
        lambda x: anp.sum((x - target) ** 2 + 5 * anp.maximum(0, x - target) ** 2),
        lambda x: is_near(x, target),
    )


def singular_covariance() -> Case:
    """A Gaussian's likelihood of 3 rows in 4 dimensions grows without bound."""
    rows = np.random.default_rng(1).standard_normal((3, 4))

    def cost(precision: Any) -> Any:
        return anp.sum(rows @ precision * rows) / 3 - anp.linalg.slogdet(precision)[1]

    return Case(SymmetricPositiveDefinite(4), cost, never)
