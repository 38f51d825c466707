"""Seven problems from physics, graphs and linear algebra, on which `solve` was tuned."""

from functools import cache
from typing import Any

import autograd.numpy as anp
import distances
import numpy as np
from case import Case, Problems, Truth
from pieces import complex_normal, orthonormal, quadratic_problem, scatter, unit_columns
from pymanopt.manifolds import Grassmann, Oblique, Positive, SpecialOrthogonalGroup, UnitaryGroup
from scipy.linalg import eigh, toeplitz
from scipy.optimize import nnls
from scipy.sparse import csgraph, csr_array, triu
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from sklearn.datasets import load_digits

#: The local-density exchange energy is this times the density to the power 4/3.
EXCHANGE = -3 / 4 * (3 / np.pi) ** (1 / 3)


def problems() -> Problems:
    """Each problem as a function of a seed."""
    return {
        "kohn-sham": kohn_sham,
        "laplacian": laplacian,
        "max-cut": max_cut,
        "rotations": rotations,
        "unitary": unitary,
        "positive": positive,
        "invariant-subspace": invariant_subspace,
    }


def kohn_sham(seed: int) -> Case:
    """Six electrons in a one-dimensional trap with three nuclei. A row is one of 400 grid points.

    The energy is kinetic, external, Hartree (with a softened Coulomb law) and exchange.
    """
    rng, size = np.random.default_rng(seed), 400
    grid, spacing = np.linspace(-8, 8, size, retstep=True)

    def coulomb(positions: np.ndarray) -> np.ndarray:
        return 1 / np.hypot(grid[:, None] - positions, 1)

    external = grid**2 / 2 - 2 * coulomb(rng.uniform(-3, 3, 3)).sum(axis=1)
    repulsion, exchange = coulomb(grid), EXCHANGE / np.cbrt(spacing)

    def cost(orbitals: Any, points: np.ndarray) -> Any:
        charge = anp.sum(orbitals**2, axis=1)
        rises = anp.roll(orbitals, -1, axis=0) - orbitals
        kinetic = anp.sum(rises**2, axis=1) / (2 * spacing**2)
        potential = charge * (external + repulsion @ charge / 2) + exchange * charge ** (4 / 3)
        return size * anp.mean((kinetic + potential)[points])

    def gradient(orbitals: np.ndarray, points: np.ndarray) -> np.ndarray:
        weights = np.bincount(points, minlength=size) * (size / len(points))
        charge = np.sum(orbitals**2, axis=1)
        flux = (np.roll(orbitals, -1, axis=0) - orbitals) * (weights / spacing**2)[:, None]
        own = external + repulsion @ charge / 2 + 4 / 3 * exchange * np.cbrt(charge)
        potential = weights * own + repulsion @ (weights * charge) / 2
        return np.roll(flux, 1, axis=0) - flux + 2 * potential[:, None] * orbitals

    kinetic = toeplitz(np.r_[2, -1, np.zeros(size - 2)]) / (2 * spacing**2)
    without_repulsion = eigh(kinetic + np.diag(external), subset_by_index=(0, 5))[1]
    return Case(
        Grassmann(size, 6),
        orthonormal(rng, size, 6),
        np.arange(size),
        cost,
        gradient,
        Truth(without_repulsion, distances.up_to_basis, is_exact=False, is_only=False),
    )


def laplacian(seed: int) -> Case:
    """The 10 lowest eigenvectors of the Laplacian of the digits' graph. A row is an edge."""
    size = _digits_graph().shape[0]

    def differences(embedding: np.ndarray, edges: np.ndarray) -> np.ndarray:
        return embedding.take(edges[:, 0], axis=0) - embedding.take(edges[:, 1], axis=0)

    def cost(embedding: np.ndarray, edges: np.ndarray) -> float:
        gaps = differences(embedding, edges)
        return np.vdot(gaps, gaps) / len(edges)

    def gradient(embedding: np.ndarray, edges: np.ndarray) -> np.ndarray:
        gaps = differences(embedding, edges)
        sums = scatter(edges[:, 0], gaps, size) - scatter(edges[:, 1], gaps, size)
        return sums * (2 / len(edges))

    return Case(
        Grassmann(size, 10),
        orthonormal(np.random.default_rng(seed), size, 10),
        _digits_edges(),
        cost,
        gradient,
        Truth(_digits_eigenmap(), distances.up_to_basis),
    )


def max_cut(seed: int) -> Case:
    """The relaxation of the largest cut of the digits' graph, at rank 10. A row is an edge.

    The known minimum is the one below the start. Minima of that cost form a continuum, beyond
    a common turn of all the vectors, so a point is measured against the one below itself.
    """
    graph, all_edges = _digits_graph(), _digits_edges()
    size, halved = graph.shape[0], graph / (2 * len(all_edges))
    manifold = Oblique(10, size)
    start = unit_columns(np.random.default_rng(seed).standard_normal((10, size)))

    def ends(vectors: np.ndarray, edges: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(vectors.T).take(edges.T, axis=0)

    def cost(vectors: np.ndarray, edges: np.ndarray) -> float:
        return np.vdot(*ends(vectors, edges)) / len(edges)

    def gradient(vectors: np.ndarray, edges: np.ndarray) -> np.ndarray:
        first, second = ends(vectors, edges)
        sums = scatter(edges[:, 0], second, size) + scatter(edges[:, 1], first, size)
        return np.ascontiguousarray(sums.T) / len(edges)

    exact = quadratic_problem(manifold, lambda vectors: (halved @ vectors.T).T)
    truth = Truth(start, distances.up_to_common_turn, is_exact=False, is_only=False, problem=exact)
    return Case(manifold, start, all_edges, cost, gradient, truth)


def rotations(seed: int) -> Case:
    """200 rotations from 2,000 relative ones, each about 10° off. A row is one of those."""
    rng, count = np.random.default_rng(seed), 200
    truth, start = (
        Rotation.from_quat(rng.standard_normal((count, 4))).as_matrix() for _ in range(2)
    )
    pairs = rng.permutation(np.column_stack(np.triu_indices(count, 1)))[:2000]
    noise = Rotation.from_rotvec(0.1 * rng.standard_normal((len(pairs), 3))).as_matrix()
    measured = truth[pairs[:, 0]].swapaxes(1, 2) @ truth[pairs[:, 1]] @ noise

    def residuals(frames: Any, pairs: np.ndarray, measured: np.ndarray) -> Any:
        return frames[pairs[:, 0]] @ measured - frames[pairs[:, 1]]

    def cost(frames: Any, batch: tuple[np.ndarray, np.ndarray]) -> Any:
        return anp.sum(residuals(frames, *batch) ** 2) / len(batch[0])

    def gradient(frames: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        pairs, measured = batch
        slopes = residuals(frames, *batch) * (2 / len(pairs))
        by_first = slopes @ np.ascontiguousarray(measured.swapaxes(1, 2))
        return scatter(pairs[:, 0], by_first, count) - scatter(pairs[:, 1], slopes, count)

    def separation(frames: np.ndarray, minimum: np.ndarray) -> float:
        turn = distances.polar(np.sum(frames @ minimum.swapaxes(1, 2), axis=0))
        return distances.arc(frames, turn @ minimum)

    return Case(
        SpecialOrthogonalGroup(3, k=count),
        start,
        (pairs, measured),
        cost,
        gradient,
        Truth(truth, separation, is_exact=False, is_only=False),
    )


def unitary(seed: int) -> Case:
    """An 8 by 8 unitary from noisy pairs of states, whose k-th scale is 1/k²."""
    rng, count = np.random.default_rng(seed), 20_000
    truth, axes, start = (distances.polar(complex_normal(rng, 8, 8)) for _ in range(3))
    states = complex_normal(rng, count, 8) / np.arange(1, 9) ** 2 @ axes
    images = states @ truth + 0.01 * complex_normal(rng, count, 8)

    def cost(gate: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> float:
        states, images = batch
        residuals = states @ gate - images
        return np.vdot(residuals, residuals).real / len(states)

    def gradient(gate: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        states, images = batch
        return states.conj().T @ (states @ gate - images) * (2 / len(states))

    answer = distances.polar(states.conj().T @ images)
    return Case(
        UnitaryGroup(8), start, (states, images), cost, gradient, Truth(answer, distances.arc)
    )


def positive(seed: int) -> Case:
    """Least squares with 12 positive coefficients, from 10 down to 0.01, on correlated inputs."""
    rng, count = np.random.default_rng(seed), 50_000
    correlations = toeplitz(0.9 ** np.arange(12))
    inputs = rng.standard_normal((count, 12)) @ np.linalg.cholesky(correlations).T
    truth = rng.permutation(np.geomspace(10, 0.01, 12))[:, None]
    outputs = inputs @ truth + 0.05 * rng.standard_normal((count, 1))

    def cost(coefficients: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> float:
        inputs, outputs = batch
        return np.mean((inputs @ coefficients - outputs) ** 2)

    def gradient(coefficients: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        inputs, outputs = batch
        return inputs.T @ (inputs @ coefficients - outputs) * (2 / len(inputs))

    return Case(
        Positive(12, 1),
        np.exp(rng.standard_normal((12, 1))),
        (inputs, outputs),
        cost,
        gradient,
        Truth(nnls(inputs, outputs[:, 0])[0][:, None], distances.relative),
    )


def invariant_subspace(seed: int) -> Case:
    """The dominant invariant subspace, 5 of 600, of a random symmetric matrix. It has no rows."""
    rng, size = np.random.default_rng(seed), 600
    entries = rng.standard_normal((size, size))
    matrix = (entries + entries.T) / 2
    return Case(
        Grassmann(size, 5),
        orthonormal(rng, size, 5),
        data=None,
        cost=lambda basis: -np.vdot(basis, matrix @ basis),
        gradient=lambda basis: -2 * (matrix @ basis),
        truth=Truth(eigh(matrix, subset_by_index=(size - 5, size - 1))[1], distances.up_to_basis),
    )


@cache
def _digits_graph() -> csr_array:
    """The adjacency matrix that joins each of 1,797 digits to its 10 nearest."""
    pixels = load_digits().data
    squares = cdist(pixels, pixels, "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    nearest = np.argsort(squares, axis=1, kind="stable")[:, :10]  # Ties go to the earlier digit.
    is_near = np.zeros(squares.shape, dtype=bool)
    np.put_along_axis(is_near, nearest, True, axis=1)
    return csr_array(is_near | is_near.T, dtype=float)


def _digits_edges() -> np.ndarray:
    return np.column_stack(triu(_digits_graph()).nonzero())


@cache
def _digits_eigenmap() -> np.ndarray:
    return eigh(csgraph.laplacian(_digits_graph()).toarray(), subset_by_index=(0, 9))[1]
