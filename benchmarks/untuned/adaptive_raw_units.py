"""Linear models of scikit-learn's data sets in their raw units. Only `cancer-*` were tuned on."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from case import Case, Problems
from pieces import cross_entropy, cross_entropy_gradient
from pymanopt.manifolds import Euclidean, Product
from sklearn import datasets
from sklearn.linear_model import LogisticRegression

#: This share of the way from the best constant's cost to the least cost does not matter.
NEGLIGIBLE = 0.01


def problems() -> Problems:
    cancer, wine, digits, iris, diabetes = (
        partial(load, return_X_y=True)
        for load in (
            datasets.load_breast_cancer,
            datasets.load_wine,
            datasets.load_digits,
            datasets.load_iris,
            partial(datasets.load_diabetes, scaled=False),
        )
    )
    return {
        "cancer-squares": partial(least_squares, cancer),
        "cancer-logistic": partial(logistic, cancer),
        "wine-squares": partial(least_squares, wine),
        "wine-from-zero": partial(least_squares, wine, start=0),
        "wine-large-answer": partial(least_squares, wine, answer=1e5),
        "wine-small-answer": partial(least_squares, wine, answer=1e-5),
        "wine-logistic": partial(logistic, wine),
        "diabetes-squares": partial(least_squares, diabetes),
        "diabetes-from-zero": partial(least_squares, diabetes, start=0),
        "digits-squares": partial(least_squares, digits),
        "digits-logistic": partial(logistic, digits),
        "iris-logistic": partial(logistic, iris),
    }


def least_squares(load: Callable[[], Any], seed: int, start: float = 1, answer: float = 1) -> Case:
    """Weights and an intercept. `start` scales the random start, and `answer` the targets."""
    (rows, targets), rng = load(), np.random.default_rng(seed)
    data = rows, answer * targets.astype(float)

    def cost(weights: np.ndarray, intercept: np.ndarray, batch: Any) -> float:
        return np.mean((batch[0] @ weights + intercept - batch[1]) ** 2)

    def gradient(weights: np.ndarray, intercept: np.ndarray, batch: Any) -> list[np.ndarray]:
        slope = 2 * (batch[0] @ weights + intercept - batch[1]) / len(batch[1])
        return [batch[0].T @ slope, slope.sum(keepdims=True)]

    best = np.linalg.lstsq(np.column_stack([rows, np.ones(len(rows))]), data[1], rcond=None)[0]
    point = [start * rng.standard_normal(size) for size in (rows.shape[1], 1)]
    return _case(point, data, cost, gradient, cost(best[:-1], best[-1:], data), data[1].var())


def logistic(load: Callable[[], Any], seed: int) -> Case:
    """Multinomial, with scikit-learn's default penalty, so that there is a minimum."""
    (rows, labels), rng = load(), np.random.default_rng(seed)
    shares = np.bincount(labels) / len(labels)

    def cost(weights: np.ndarray, intercepts: np.ndarray, batch: Any) -> float:
        penalty = np.sum(weights**2) / (2 * len(rows))
        return cross_entropy(batch[0] @ weights + intercepts, batch[1]) + penalty

    def gradient(weights: np.ndarray, intercepts: np.ndarray, batch: Any) -> list[np.ndarray]:
        slope = cross_entropy_gradient(batch[0] @ weights + intercepts, batch[1])
        return [batch[0].T @ slope + weights / len(rows), slope.sum(axis=0)]

    # For two classes scikit-learn fits the columns' difference, whose penalty is half its own.
    is_binary = len(shares) == 2
    fit = LogisticRegression(C=2 if is_binary else 1, solver="newton-cg", tol=1e-8, max_iter=1000)
    fit.fit(rows, labels)
    halves = np.array([-0.5, 0.5]) if is_binary else 1
    least = cost(fit.coef_.T * halves, fit.intercept_ * halves, (rows, labels))
    point = [rng.standard_normal((rows.shape[1], len(shares))), rng.standard_normal(len(shares))]
    return _case(point, (rows, labels), cost, gradient, least, -shares @ np.log(shares))


def _case(start: Any, data: Any, cost: Any, gradient: Any, least: float, constant: float) -> Case:
    """The error is 0 at the least cost, and 1 at the cost of the best constant prediction."""
    return Case(
        Product([Euclidean(*factor.shape) for factor in start]),
        start,
        data,
        cost,
        gradient,
        truth=None,
        error=lambda *point: (cost(*point, data) - least) / (constant - least),
        measure="excess cost, over a constant's",
        negligible=NEGLIGIBLE,
    )
