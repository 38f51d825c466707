"""Eight more problems that `solve` was tuned on, on a wide range of manifolds."""

import math
from itertools import permutations
from typing import Any

import autograd.numpy as anp
import distances
import numpy as np
from autograd.scipy.special import logsumexp
from case import Case, Problems, Truth
from pieces import complex_normal, orthonormal, quadratic_problem, unit_columns, with_euclidean
from pymanopt.manifolds import (
    ComplexCircle,
    FixedRankEmbedded,
    Grassmann,
    Oblique,
    PoincareBall,
    Sphere,
    SymmetricPositiveDefinite,
)
from scipy.linalg import eigvalsh, toeplitz
from scipy.optimize import brentq
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import svds
from scipy.special import softmax


def problems() -> Problems:
    """Each problem as a function of a seed."""
    return {
        "robust-scatter": robust_scatter,
        "gaussian-mixture": gaussian_mixture,
        "fixed-rank": fixed_rank,
        "hyperbolic-means": hyperbolic_means,
        "sparse-topics": sparse_topics,
        "phases": phases,
        "deblurring": deblurring,
        "thomson": thomson,
    }


def robust_scatter(seed: int) -> Case:
    """The likeliest scatter matrix of Student's t in 25 dimensions, with 3 degrees of freedom.

    Its eigenvalues run from 100 down to 0.1. The reference is the fixed point of EM.
    """
    rng, count, size, freedom = np.random.default_rng(seed), 20_000, 25, 3
    root = orthonormal(rng, size, size) * np.sqrt(np.geomspace(100, 0.1, size))
    rows = rng.standard_normal((count, size)) @ root.T
    rows /= np.sqrt(rng.chisquare(freedom, (count, 1)) / freedom)

    def squares(precision: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", rows @ precision, rows)

    def weighted_scatter(precision: np.ndarray, rows: np.ndarray) -> np.ndarray:
        weights = (freedom + size) / (freedom + squares(precision, rows))
        return rows.T * (weights / len(rows)) @ rows

    def cost(scatter: np.ndarray, rows: np.ndarray) -> float:
        tails = np.log1p(squares(np.linalg.inv(scatter), rows) / freedom)
        return np.linalg.slogdet(scatter)[1] + (freedom + size) * tails.mean()

    def gradient(scatter: np.ndarray, rows: np.ndarray) -> np.ndarray:
        precision = np.linalg.inv(scatter)
        return precision - precision @ weighted_scatter(precision, rows) @ precision

    answer = root @ root.T
    for _ in range(300):  # Each shrinks the error by about size / (size + freedom).
        answer = weighted_scatter(np.linalg.inv(answer), rows)
    return Case(
        SymmetricPositiveDefinite(size),
        _random_definite(rng, size),
        rows,
        cost,
        gradient,
        Truth((answer + answer.T) / 2, _definite_distance),
    )


def gaussian_mixture(seed: int) -> Case:
    """The precisions and means of 3 equally likely, overlapping Gaussians in 6 dimensions."""
    rng, count, size = np.random.default_rng(seed), 10_000, 6
    centres, labels = 1.5 * rng.standard_normal((3, size)), rng.integers(3, size=count)
    roots = np.stack([orthonormal(rng, size, size) * np.geomspace(2, 0.4, size) for _ in centres])
    rows = centres[labels] + (roots[labels] @ rng.standard_normal((count, size, 1)))[:, :, 0]

    def forward(precisions: Any, means: Any, rows: np.ndarray) -> tuple[Any, Any, Any]:
        offsets = rows - means[:, None]
        slopes = offsets @ precisions
        volumes = anp.log(anp.linalg.det(precisions))
        return offsets, slopes, (volumes[:, None] - anp.sum(slopes * offsets, axis=2)) / 2

    def cost(precisions: Any, means: Any, rows: np.ndarray) -> Any:
        return -anp.mean(logsumexp(forward(precisions, means, rows)[2], axis=0))

    def gradient(precisions: np.ndarray, means: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        offsets, slopes, scores = forward(precisions, means, rows)
        shares = softmax(scores, axis=0)[:, None] / len(rows)
        spreads = offsets.swapaxes(1, 2) * shares @ offsets
        expected = shares.sum(axis=2, keepdims=True) * np.linalg.inv(precisions)
        return [(spreads - expected) / 2, -(shares @ slopes)[:, 0]]

    def separation(point: list[np.ndarray], minimum: list[np.ndarray]) -> float:
        return min(
            math.hypot(
                _definite_distance(point[0], minimum[0][order]),
                distances.relative(point[1], minimum[1][order]),
            )
            for order in map(list, permutations(range(3)))
        )

    planted = [np.linalg.inv(roots @ roots.swapaxes(1, 2)), centres]
    return Case(
        with_euclidean(SymmetricPositiveDefinite(size, k=3), centres),
        [np.stack([_random_definite(rng, size) for _ in centres]), rows[:3].copy()],
        rows,
        cost,
        gradient,
        Truth(planted, separation, is_exact=False, is_only=False),
    )


def fixed_rank(seed: int) -> Case:
    """A 400 by 300 matrix of rank 4 and condition number 5, from a fifth of its entries."""
    rng, shape = np.random.default_rng(seed), (400, 300)

    def random_point(values: np.ndarray) -> tuple[np.ndarray, ...]:
        return orthonormal(rng, shape[0], 4), values, orthonormal(rng, shape[1], 4).T

    def product(point: tuple[np.ndarray, ...]) -> np.ndarray:
        return point[0] * point[1] @ point[2]

    def residuals(u: np.ndarray, s: np.ndarray, vt: np.ndarray, batch: Any) -> np.ndarray:
        rows, columns, values = batch
        left, right = (u * s).take(rows, axis=0), np.ascontiguousarray(vt.T).take(columns, axis=0)
        return np.einsum("ij,ij->i", left, right) - values

    def cost(u: np.ndarray, s: np.ndarray, vt: np.ndarray, batch: Any) -> float:
        return np.mean(residuals(u, s, vt, batch) ** 2)

    def gradient(u: np.ndarray, s: np.ndarray, vt: np.ndarray, batch: Any) -> list[np.ndarray]:
        slopes = coo_array((residuals(u, s, vt, batch) * (2 / len(batch[0])), batch[:2]), shape)
        by_left, by_right = slopes @ vt.T, slopes.T @ u
        return [by_left * s, np.sum(u * by_left, axis=0), (by_right * s).T]

    truth = random_point(np.geomspace(250, 50, 4))
    seen = np.nonzero(rng.random(shape) < 0.2)
    return Case(
        FixedRankEmbedded(*shape, 4),
        random_point(np.sort(rng.random(4))[::-1]),  # As Pymanopt draws one.
        (*seen, product(truth)[seen]),
        cost,
        gradient,
        Truth(truth, lambda point, minimum: distances.relative(product(point), product(minimum))),
    )


def hyperbolic_means(seed: int) -> Case:
    """The Fréchet means of 20 clouds in a Poincaré ball, up to 4 from its centre.

    A row has one point of each cloud.
    """
    rng, clouds, size = np.random.default_rng(seed), 20, 5
    manifold = PoincareBall(size, k=clouds)

    def at_distances(lengths: np.ndarray) -> np.ndarray:
        directions = rng.standard_normal((*lengths.shape, size))
        radii = np.tanh(lengths / 2) / np.linalg.norm(directions, axis=-1)
        return directions * radii[..., None]

    centres = at_distances(np.linspace(0.5, 4, clouds))
    rows = manifold.mobius_addition(centres, at_distances(rng.gamma(4, 0.3, (2000, clouds))))

    def cost(means: Any, rows: np.ndarray) -> Any:
        return anp.sum(_hyperbolic_distances(means, rows) ** 2) / len(rows)

    def gradient(means: np.ndarray, rows: np.ndarray) -> np.ndarray:
        offsets, room = means - rows, 1 - np.sum(means**2, axis=-1)
        squares = np.sum(offsets**2, axis=-1)
        ratios = squares / (room * (1 - np.sum(rows**2, axis=-1)))
        sines = np.sqrt(ratios)
        slopes = 8 * np.arcsinh(sines) * sines / np.sqrt(1 + ratios) / len(rows)
        outward = (slopes.sum(axis=0) / room)[:, None] * means
        return np.einsum("ij,ijk->jk", slopes / squares, offsets) + outward

    def separation(means: np.ndarray, minimum: np.ndarray) -> float:
        return float(np.sqrt(np.mean(_hyperbolic_distances(means, minimum) ** 2)))

    start = at_distances(rng.uniform(0, 2, clouds))
    return Case(manifold, start, rows, cost, gradient, Truth(centres, separation, is_exact=False))


def sparse_topics(seed: int) -> Case:
    """Latent semantic analysis, 8 of 3,000, of 20,000 sparse documents of 40 words on 15 topics."""
    rng, count, size, length = np.random.default_rng(seed), 20_000, 3000, 40
    zipf = 1 / np.arange(10, size + 10)
    vocabularies = np.stack([rng.permutation(size) for _ in range(15)])
    topics = rng.choice(15, (count, 1), p=softmax(-np.arange(15) / 7))
    words = vocabularies[topics, rng.choice(size, (count, length), p=zipf / zipf.sum())]
    documents = np.repeat(np.arange(count), length)
    rows = csr_array((np.full(words.size, length**-0.5), (documents, words.ravel())), (count, size))
    return Case(
        Grassmann(size, 8),
        orthonormal(rng, size, 8),
        rows,
        cost=lambda projected: -np.vdot(projected, projected) / len(projected),
        gradient=lambda projected: projected * (-2 / len(projected)),
        truth=Truth(svds(rows, 8, v0=np.ones(size))[2].T, distances.up_to_basis),
        is_projection=True,
    )


def phases(seed: int) -> Case:
    """1,500 phases from all their differences, under noise 12 times the signal. It has no rows."""
    rng, size = np.random.default_rng(seed), 1500
    truth, start = np.exp(2j * np.pi * rng.random((2, size)))
    noise = np.triu(12 * complex_normal(rng, size, size), 1)
    measured = np.outer(truth, truth.conj()) + noise + noise.conj().T
    manifold = ComplexCircle(size)
    return Case(
        manifold,
        start,
        data=None,
        cost=lambda point: -np.vdot(point, measured @ point).real,
        gradient=lambda point: -2 * (measured @ point),
        truth=Truth(
            truth,
            lambda point, minimum: distances.up_to_common_turn(point[None], minimum[None]),
            is_exact=False,
            is_only=False,
            problem=quadratic_problem(manifold, lambda point: -(measured @ point)),
        ),
    )


def deblurring(seed: int) -> Case:
    """A signal of 500 samples and known energy, from a blurred and noisy copy. It has no rows.

    This is least squares on a sphere. The reference is the root of its secular equation.
    """
    rng, size = np.random.default_rng(seed), 500
    kernel = np.exp(-((np.arange(size) / 3) ** 2) / 2)
    blur = toeplitz(kernel / (2 * kernel.sum() - 1))
    truth = unit_columns(np.repeat(rng.standard_normal(size // 10), 10))
    seen = blur @ truth + 0.002 * rng.standard_normal(size)
    values, vectors = np.linalg.eigh(blur)

    def ridge(log_penalty: float) -> np.ndarray:
        return vectors @ (values * (seen @ vectors) / (values**2 + np.exp(log_penalty)))

    log_penalty = brentq(lambda guess: np.linalg.norm(ridge(guess)) - 1, -30, 5, xtol=1e-14)
    return Case(
        Sphere(size),
        unit_columns(rng.standard_normal(size)),
        data=None,
        cost=lambda signal: np.sum((blur @ signal - seen) ** 2),
        gradient=lambda signal: 2 * (blur @ (blur @ signal - seen)),
        truth=Truth(ridge(log_penalty), lambda a, b: distances.arc(a[:, None], b[:, None])),
    )


def thomson(seed: int) -> Case:
    """The Coulomb energy of 120 charges on a sphere. It has no rows, and many local minima.

    The known minimum is the one below the start.
    """
    count = 120
    start = unit_columns(np.random.default_rng(seed).standard_normal((3, count)))
    is_pair = 1 - np.eye(count)

    def closeness(charges: Any) -> Any:
        return is_pair / anp.sqrt(2 - 2 * is_pair * (charges.T @ charges))

    return Case(
        Oblique(3, count),
        start,
        data=None,
        cost=lambda charges: anp.sum(closeness(charges)) / 2,
        gradient=lambda charges: charges @ closeness(charges) ** 3,
        truth=Truth(start, distances.up_to_common_turn, is_exact=False, is_only=False),
    )


def _random_definite(rng: np.random.Generator, size: int) -> np.ndarray:
    """A matrix with eigenvalues between 1 and 2, as Pymanopt draws one."""
    root = orthonormal(rng, size, size) * np.sqrt(rng.uniform(1, 2, size))
    return root @ root.T


def _definite_distance(point: np.ndarray, minimum: np.ndarray) -> float:
    """The affine-invariant distance, over the root of the number of eigenvalues."""
    pairs = zip(*(np.reshape(a, (-1, *point.shape[-2:])) for a in (point, minimum)), strict=True)
    return float(np.sqrt(np.mean(np.log([eigvalsh(a, b) for a, b in pairs]) ** 2)))


def _hyperbolic_distances(a: Any, b: Any) -> Any:
    room = (1 - anp.sum(a**2, axis=-1)) * (1 - anp.sum(b**2, axis=-1))
    return 2 * anp.arcsinh(anp.sqrt(anp.sum((a - b) ** 2, axis=-1) / room))
