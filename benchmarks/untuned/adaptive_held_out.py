"""Eight problems that had no say in `AdaptiveSGD`'s constants. `solve` was tuned on them.

`rnn` and `reduced-rank` helped to choose the form of its rule for Euclidean factors.
"""

import math
from functools import partial
from typing import Any

import autograd.numpy as anp
import distances
import numpy as np
from case import Case, Problems, Truth
from pieces import (
    FOUR_DIGITS_IN_DEGREES,
    SAMPLING_SHARE,
    column_angle,
    cross_entropy,
    cross_entropy_gradient,
    leading_axes,
    least_variance,
    orthonormal,
    subspace_angle,
    whitener,
    with_euclidean,
)
from pymanopt.manifolds import Grassmann, Product, SpecialOrthogonalGroup, Stiefel
from scipy.linalg import orthogonal_procrustes
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split


def problems() -> Problems:
    """Each problem as a function of a seed."""
    return {
        "rnn": rnn,
        "dictionary": dictionary,
        "procrustes": procrustes,
        "two-sided-svd": two_sided_svd,
        "reduced-rank": reduced_rank,
        "quadratic-sensing": quadratic_sensing,
        "discriminants": discriminants,
        "minor-subspace": minor_subspace,
    }


def rnn(seed: int) -> Case:
    """Read digits four pixels at a time, with 32 tanh units and an orthogonal recurrence."""
    rng, units = np.random.default_rng(seed), 32
    pixels, digits = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(
        pixels / 16, digits, test_size=1 / 3, random_state=seed
    )
    shapes = (4, units), units, (units, 10), 10
    free = [rng.uniform(-1, 1, shape) / np.sqrt(units) for shape in shapes]  # As PyTorch starts.

    def forward(weights: Any, rows: np.ndarray) -> tuple[list[Any], Any]:
        recurrence, entry, bias, head, offset = weights
        states = [np.zeros((len(rows), units))]
        for inputs in np.hsplit(rows, 16):
            states.append(anp.tanh(states[-1] @ recurrence + inputs @ entry + bias))
        return states, states[-1] @ head + offset

    def cost(*weights_and_batch: Any) -> Any:
        *weights, (rows, labels) = weights_and_batch
        return cross_entropy(forward(weights, rows)[1], labels)

    def gradient(*weights_and_batch: Any) -> list[np.ndarray]:
        *weights, (rows, labels) = weights_and_batch
        recurrence, _, _, head, _ = weights
        states, scores = forward(weights, rows)
        by_scores = cross_entropy_gradient(scores, labels)
        by_state, by_sums = by_scores @ head.T, []
        for state in states[:0:-1]:
            by_sums.insert(0, by_state * (1 - state**2))
            by_state = by_sums[0] @ recurrence.T
        slopes = np.vstack(by_sums)
        return [
            np.vstack(states[:-1]).T @ slopes,
            np.vstack(np.hsplit(rows, 16)).T @ slopes,
            slopes.sum(axis=0),
            states[-1].T @ by_scores,
            by_scores.sum(axis=0),
        ]

    def error(*weights: np.ndarray) -> float:
        return 100 * np.mean(forward(weights, test)[1].argmax(axis=1) != test_labels)

    linear = LogisticRegression(C=10, max_iter=1000).fit(train, train_labels)
    return Case(
        with_euclidean(Stiefel(units, units), *free),
        [orthonormal(rng, units, units), *free],
        (train, train_labels),
        cost,
        gradient,
        truth=None,
        error=error,
        measure="test error, %",
        negligible=100 * (1 - linear.score(test, test_labels)),  # It sees all pixels at once.
    )


def dictionary(seed: int) -> Case:
    """An orthogonal dictionary of 25 atoms by least L1 norm, from codes that are 80% zeros."""
    rng = np.random.default_rng(seed)
    atoms = orthonormal(rng, 25, 25)
    codes = rng.standard_normal((10_000, 25)) * (rng.random((10_000, 25)) < 0.2)

    def error(found: np.ndarray) -> float:
        return column_angle(atoms, found[:, np.abs(atoms.T @ found).argmax(axis=1)])

    return Case(
        Stiefel(25, 25),
        orthonormal(rng, 25, 25),
        codes @ atoms.T,
        cost=lambda projected: anp.sum(anp.abs(projected)) / len(projected),
        gradient=lambda projected: np.sign(projected) / len(projected),
        truth=Truth(atoms, distances.up_to_signs_and_order),
        is_smooth=False,
        error=error,
        measure="worst atom's angle, °",
        negligible=FOUR_DIGITS_IN_DEGREES,
        is_projection=True,
    )


def procrustes(seed: int) -> Case:
    """The rotation between two noisy embeddings in 30 dimensions, whose k-th scale is 1/k."""
    rng = np.random.default_rng(seed)
    truth, start = orthonormal(rng, 30, 30), orthonormal(rng, 30, 30)
    for rotation in (truth, start):
        rotation[:, 0] *= np.sign(np.linalg.det(rotation))
    rows = rng.standard_normal((20_000, 30)) / np.arange(1, 31) @ orthonormal(rng, 30, 30)
    images = rows @ truth + 0.05 * rng.standard_normal(rows.shape)
    answer = orthogonal_procrustes(rows, images)[0]

    def cost(rotation: Any, batch: tuple[np.ndarray, np.ndarray]) -> Any:
        rows, images = batch
        return anp.sum((rows @ rotation - images) ** 2) / len(rows)

    def gradient(rotation: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        rows, images = batch
        return rows.T @ (rows @ rotation - images) * (2 / len(rows))

    def error(rotation: np.ndarray) -> float:
        return np.degrees(np.abs(np.angle(np.linalg.eigvals(answer.T @ rotation))).max())

    return Case(
        SpecialOrthogonalGroup(30),
        start,
        (rows, images),
        cost,
        gradient,
        Truth(answer, distances.arc),
        error=error,
        measure="largest turn left, °",
        negligible=SAMPLING_SHARE * error(truth),
    )


def two_sided_svd(seed: int) -> Case:
    """The 4 pairs of directions along which two views covary most, with covariances 100 to 1."""
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((30_000, 4)) * np.sqrt(np.geomspace(100, 1, 4))
    truth = [orthonormal(rng, size, 4) for size in (60, 40)]
    x, y = (shared @ axes.T + rng.standard_normal((len(shared), len(axes))) for axes in truth)
    left_vectors, _, right_vectors = np.linalg.svd(x.T @ y)

    def cost(projected: Any, right: Any, others: np.ndarray) -> Any:
        return -anp.sum(projected * (others @ right)) / len(others)

    def gradient(projected: np.ndarray, right: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
        return [others @ right / -len(others), others.T @ projected / -len(others)]

    def error(left: np.ndarray, right: np.ndarray) -> float:
        return max(
            subspace_angle(left, left_vectors[:, :4]), subspace_angle(right, right_vectors[:4].T)
        )

    def separation(point: list[np.ndarray], minimum: list[np.ndarray]) -> float:
        turn = distances.best_turn(np.vstack(point), np.vstack(minimum))
        return math.hypot(
            *(distances.arc(a, b @ turn) for a, b in zip(point, minimum, strict=True))
        )

    return Case(
        Product([Stiefel(60, 4), Stiefel(40, 4)]),
        [orthonormal(rng, 60, 4), orthonormal(rng, 40, 4)],
        (x, y),
        cost,
        gradient,
        Truth([left_vectors[:, :4], right_vectors[:4].T], separation),
        error=error,
        measure="worst angle, °",
        negligible=SAMPLING_SHARE * error(*truth),
        is_projection=True,
    )


def reduced_rank(seed: int) -> Case:
    """Rank-3 regression of 8 outputs on 50 inputs. The head starts near 1 and ends near 1,000."""
    rng = np.random.default_rng(seed)
    truth = orthonormal(rng, 50, 3) * [5000, 2000, 500] @ orthonormal(rng, 8, 3).T
    inputs = rng.standard_normal((20_000, 50)) * np.geomspace(2, 0.5, 50)
    outputs = inputs @ truth + 1000 * rng.standard_normal((len(inputs), 8))
    full_rank = np.linalg.lstsq(inputs, outputs, rcond=None)[0]
    axes = leading_axes(inputs @ full_rank, 3)
    answer, head = full_rank @ axes @ axes.T, rng.standard_normal((3, 8))

    def cost(projected: Any, head: Any, outputs: np.ndarray) -> Any:
        return anp.sum((projected @ head - outputs) ** 2) / len(outputs)

    def gradient(projected: np.ndarray, head: np.ndarray, outputs: np.ndarray) -> list[np.ndarray]:
        slope = (projected @ head - outputs) * (2 / len(outputs))
        return [slope @ head.T, projected.T @ slope]

    def distance(coefficients: np.ndarray) -> float:
        return np.linalg.norm(coefficients - answer) / np.linalg.norm(answer)

    def separation(point: list[np.ndarray], minimum: list[np.ndarray]) -> float:
        (basis, head), (best_basis, best_head) = point, minimum
        size = np.linalg.norm(best_head)
        turn = distances.best_turn(
            np.vstack([basis, head.T / size]), np.vstack([best_basis, best_head.T / size])
        )
        return math.hypot(
            distances.arc(basis, best_basis @ turn), distances.relative(head, turn.T @ best_head)
        )

    best_basis = distances.polar(full_rank @ axes)
    return Case(
        with_euclidean(Stiefel(50, 3), head),
        [orthonormal(rng, 50, 3), head],
        (inputs, outputs),
        cost,
        gradient,
        Truth([best_basis, best_basis.T @ answer], separation),
        error=lambda basis, head: distance(basis @ head),
        measure="coefficients' relative error",
        negligible=SAMPLING_SHARE * distance(truth),
        is_projection=True,
    )


def quadratic_sensing(seed: int) -> Case:
    """A subspace, 3 of 100, from noisy squared lengths of random vectors' projections on it."""
    rng, count, noise = np.random.default_rng(seed), 20_000, 0.5
    truth, probes = orthonormal(rng, 100, 3), rng.standard_normal((count, 100))
    energies = np.sum((probes @ truth) ** 2, axis=1) + noise * rng.standard_normal(count)

    def cost(projected: Any, energies: np.ndarray) -> Any:
        return anp.mean((anp.sum(projected**2, axis=1) - energies) ** 2)

    def gradient(projected: np.ndarray, energies: np.ndarray) -> np.ndarray:
        residuals = np.sum(projected**2, axis=1) - energies
        return projected * residuals[:, None] * (4 / len(energies))

    return Case(
        Grassmann(100, 3),
        orthonormal(rng, 100, 3),
        (probes, energies),
        cost,
        gradient,
        Truth(truth, distances.up_to_basis, is_exact=False, is_only=False),
        error=partial(subspace_angle, truth),
        measure="worst angle, °",
        negligible=np.degrees(noise / 2 * np.sqrt(97 / count)),  # One column's Cramér-Rao bound.
        is_projection=True,
    )


def discriminants(seed: int) -> Case:
    """Fisher's 4 best discriminants of 8 classes, in order: the least variance within a class."""
    rng = np.random.default_rng(seed)
    labels, truth = rng.integers(8, size=20_000), orthonormal(rng, 40, 7)
    contrasts = np.linalg.qr(np.column_stack([np.ones(8), rng.standard_normal((8, 7))]))[0][:, 1:]
    centres = contrasts * np.geomspace(30, 2, 7) @ truth.T
    noise = rng.standard_normal((20_000, 40))
    whitening = whitener(centres[labels] + noise)
    return least_variance(rng, noise @ whitening, truth[:, :4], is_ordered=True)


def minor_subspace(seed: int) -> Case:
    """The 3 flattest directions of 30, with spreads 0.1 among others from 0.5 to 10."""
    rng = np.random.default_rng(seed)
    axes, spreads = orthonormal(rng, 30, 30), np.r_[np.full(3, 0.1), np.geomspace(0.5, 10, 27)]
    rows = rng.standard_normal((10_000, 30)) * spreads @ axes.T
    return least_variance(rng, rows, axes[:, :3], is_ordered=False)
