"""The eight problems on which `AdaptiveSGD`'s constants were chosen."""

import tarfile
from functools import partial
from pathlib import Path
from typing import Any

import autograd.numpy as anp
import distances
import numpy as np
from case import Case, Problems, Truth
from joblib import Memory
from pieces import (
    FOUR_DIGITS,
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
from pymanopt.manifolds import Grassmann, Stiefel
from scipy.signal import lfilter

NEWSGROUPS_ARCHIVE = "20news-bydate.tar.gz"


def problems(data: Path, cache: Path | None = None) -> Problems:
    """Each problem as a function of a seed. `data` holds the archive of the 20 Newsgroups."""
    posts = partial(Memory(cache, verbose=0).cache(_newsgroups), data / NEWSGROUPS_ARCHIVE)
    return {
        "scaled-pca": scaled_pca,
        "robust-subspace": robust_subspace,
        "completion": completion,
        "ica": ica,
        "softmax": lambda seed: softmax(seed, *posts()),
        "weak-pca": weak_pca,
        "brockett": brockett,
        "slow-features": slow_features,
    }


def scaled_pca(seed: int) -> Case:
    """PCA, 6 of 60, with variances from 20,000 down to 3 and the rest 1."""
    return _pca(seed, (20_000, 60), np.geomspace(20_000, 3, 6))


def weak_pca(seed: int) -> Case:
    """PCA, 3 of 100, whose last direction has a variance of 1.3 among 97 of 1."""
    return _pca(seed, (50_000, 100), np.array([10, 5, 1.3]))


def brockett(seed: int) -> Case:
    """Eigenvectors in order, 8 of 50, with variances from 1,000 down to 2 and the rest 1."""
    return _pca(seed, (20_000, 50), np.geomspace(1000, 2, 8), is_ordered=True)


def _pca(
    seed: int, shape: tuple[int, int], variances: np.ndarray, *, is_ordered: bool = False
) -> Case:
    rng, size, rank = np.random.default_rng(seed), shape[1], len(variances)
    truth, rows = orthonormal(rng, size, rank), rng.standard_normal(shape)
    rows += rows @ truth * (np.sqrt(variances) - 1) @ truth.T
    answer = leading_axes(rows, rank)
    weights = np.arange(rank, 0, -1) / rank if is_ordered else 1
    angle = column_angle if is_ordered else subspace_angle
    return Case(
        Stiefel(size, rank),
        orthonormal(rng, size, rank),
        rows,
        cost=lambda projected: -anp.sum(projected**2 * weights) / len(projected),
        gradient=lambda projected: projected * (-2 * weights / len(projected)),
        truth=Truth(answer, distances.up_to_signs if is_ordered else distances.up_to_basis),
        error=partial(angle, answer),
        measure="worst column angle, °" if is_ordered else "worst angle, °",
        negligible=SAMPLING_SHARE * angle(answer, truth),
        is_projection=True,
        is_pca=True,
    )


def slow_features(seed: int) -> Case:
    """The 5 slowest of 40 mixed signals, in order: the least eigenvectors of their differences.

    The signals are autoregressive, with time constants from 200 steps to 5, and the rest under 3.
    """
    rng = np.random.default_rng(seed)
    poles = np.exp(-1 / np.concatenate([np.geomspace(200, 5, 5), np.geomspace(3, 0.5, 35)]))
    sources = np.column_stack([lfilter([1], [1, -p], rng.standard_normal(40_000)) for p in poles])
    mixing = orthonormal(rng, 40, 40)
    signals = sources / sources.std(axis=0) @ mixing.T
    changes = np.diff(signals @ whitener(signals), axis=0)
    return least_variance(rng, changes, mixing[:, :5], is_ordered=True)


def robust_subspace(seed: int) -> Case:
    """The subspace at the least mean distance, 4 of 80. All rows lie in it but 30% of outliers."""
    rng = np.random.default_rng(seed)
    truth = orthonormal(rng, 80, 4)
    inliers = rng.standard_normal((7000, 4)) @ truth.T / np.sqrt(4)
    outliers = rng.standard_normal((3000, 80)) / np.sqrt(80)

    def cost(basis: Any, rows: np.ndarray) -> Any:
        return anp.mean(anp.linalg.norm(rows - rows @ basis @ basis.T, axis=1))

    def gradient(basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
        projected = rows @ basis
        residuals = rows - projected @ basis.T
        distances = np.linalg.norm(residuals, axis=1, keepdims=True)
        return residuals.T @ (projected / np.maximum(distances, 1e-300)) / -len(rows)

    return Case(
        Grassmann(80, 4),
        orthonormal(rng, 80, 4),
        rng.permutation(np.vstack([inliers, outliers])),
        cost,
        gradient,
        truth=Truth(truth, distances.up_to_basis),
        is_smooth=False,
        error=partial(subspace_angle, truth),
        measure="worst angle, °",
        negligible=FOUR_DIGITS_IN_DEGREES,
    )


def completion(seed: int) -> Case:
    """A 4,000 by 200 matrix of rank 5 and condition number 30, from 15% of its entries.

    The point is the row space. Each row's coefficients are fitted to its seen entries.
    """
    rng = np.random.default_rng(seed)
    scores, truth = rng.standard_normal((4000, 5)), orthonormal(rng, 200, 5)
    matrix = scores * np.geomspace(30, 1, 5) @ truth.T
    is_seen = rng.random(matrix.shape) < 0.15
    data = matrix * is_seen, is_seen.astype(float)

    def coefficients(basis: Any, values: np.ndarray, mask: np.ndarray) -> Any:
        outer_products = (basis[:, :, None] * basis[:, None, :]).reshape(200, 25)
        grams = (mask @ outer_products).reshape(-1, 5, 5)
        return anp.linalg.solve(grams, (values @ basis)[:, :, None])[:, :, 0]

    def cost(basis: Any, batch: tuple[np.ndarray, np.ndarray]) -> Any:
        values, mask = batch
        return anp.sum((coefficients(basis, *batch) @ basis.T * mask - values) ** 2) / len(mask)

    def gradient(basis: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        (values, mask), fitted = batch, coefficients(basis, *batch)
        return (fitted @ basis.T * mask - values).T @ fitted * (2 / len(mask))

    def error(basis: np.ndarray) -> float:
        residuals = coefficients(basis, *data) @ basis.T - matrix
        return np.linalg.norm(residuals[~is_seen]) / np.linalg.norm(matrix[~is_seen])

    return Case(
        Grassmann(200, 5),
        orthonormal(rng, 200, 5),
        data,
        cost,
        gradient,
        Truth(truth, distances.up_to_basis, is_only=False),
        error=error,
        measure="relative held-out error",
        negligible=FOUR_DIGITS,
    )


def ica(seed: int) -> Case:
    """Unmix 30 whitened Laplace sources by the log cosh contrast."""
    rng, count, size = np.random.default_rng(seed), 40_000, 30
    mixing = rng.standard_normal((size, size))
    rows = rng.laplace(size=(count, size)) @ mixing
    whitening = whitener(rows)
    unmixing = distances.polar(mixing @ whitening).T

    def amari_distance(rotation: np.ndarray) -> float:
        gains = np.abs(mixing @ whitening @ rotation)
        leaks = sum((gains.sum(axis) / gains.max(axis) - 1).sum() for axis in (0, 1))
        return leaks / (2 * size * (size - 1))

    return Case(
        Stiefel(size, size),
        orthonormal(rng, size, size),
        rows @ whitening,
        cost=lambda sources: anp.sum(anp.logaddexp(sources, -sources)) / len(sources),
        gradient=lambda sources: np.tanh(sources) / len(sources),
        truth=Truth(unmixing, distances.up_to_signs_and_order, is_exact=False, is_only=False),
        error=amari_distance,
        measure="Amari distance",
        negligible=count**-0.5,  # The sampling error of a correlation.
        is_projection=True,
    )


def softmax(seed: int, train: Any, test: Any, full_rank_error: float) -> Case:
    """Tell the 20 Newsgroups apart from 10 orthonormal mixes of 3,000 words, with a free head."""
    rng, (test_rows, test_labels) = np.random.default_rng(seed), test
    head, bias = rng.standard_normal((10, 20)), rng.standard_normal(20)

    def cost(projected: Any, head: Any, bias: Any, labels: np.ndarray) -> Any:
        return cross_entropy(projected @ head + bias, labels)

    def gradient(projected: Any, head: Any, bias: Any, labels: np.ndarray) -> list[np.ndarray]:
        slope = cross_entropy_gradient(projected @ head + bias, labels)
        return [slope @ head.T, projected.T @ slope, slope.sum(axis=0)]

    def error(basis: np.ndarray, head: np.ndarray, bias: np.ndarray) -> float:
        return 100 * np.mean((test_rows @ basis @ head + bias).argmax(axis=1) != test_labels)

    return Case(
        with_euclidean(Stiefel(3000, 10), head, bias),
        [orthonormal(rng, 3000, 10), head, bias],
        train,
        cost,
        gradient,
        truth=None,
        error=error,
        measure="test error, %",
        negligible=full_rank_error,
        is_projection=True,
    )


def _newsgroups(path: Path) -> tuple[Any, Any, float]:
    """Tf-idf rows and labels, split four to one, and logistic regression's test error on them."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import train_test_split

    with tarfile.open(path) as archive:
        posts = {Path(m.name): archive.extractfile(m).read() for m in archive if m.isfile()}
    names = sorted(posts)
    bodies = [posts[name].decode("latin-1").partition("\n\n")[2] for name in names]
    groups = np.unique([name.parent.name for name in names], return_inverse=True)[1]
    texts, test_texts, labels, test_labels = train_test_split(
        bodies, groups, test_size=0.2, random_state=0
    )
    vectorizer = TfidfVectorizer(max_features=3000, stop_words="english", sublinear_tf=True)
    train = vectorizer.fit_transform(texts), labels
    test = vectorizer.transform(test_texts), test_labels
    accuracy = LogisticRegression(C=10, max_iter=1000).fit(*train).score(*test)
    return train, test, 100 * (1 - accuracy)
