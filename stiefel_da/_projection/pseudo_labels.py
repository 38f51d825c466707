"""Guess the target's classes: classify it, match each class across the domains, and repeat.

The rounds are those of joint distribution adaptation (Long et al., 2013).
"""

import math

import numpy as np
from sklearn.preprocessing import normalize

from stiefel_da._core.domains import Domains
from stiefel_da._core.linear import Linear
from stiefel_da._projection.linear_limit import eigenproblem
from stiefel_da._projection.terms import class_terms

#: The share of the axes that a round keeps. It drops those along which the domains differ most.
_KEPT = 0.8


def guess_labels(
    points: np.ndarray, domains: Domains, known: np.ndarray, n_rounds: int
) -> np.ndarray:
    """Each row's class by position: the `known` one, or a guess where that is -1.

    A gap between the domains' means may be a shift of every document, or a change in the classes'
    balance. So the rounds run twice, from a first guess with the gap closed and with it left, and
    the labels of lower cost are kept.
    """
    if known.min() >= 0:
        return known
    n_classes, n_kept = known.max() + 1, math.ceil(_KEPT * points.shape[1])

    def classify(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
        directions = normalize(points - points.mean(axis=0))
        votes = labels[:, None] == np.arange(n_classes)
        return np.where(known < 0, discriminant(directions, votes).best(directions), known)

    def improve(labels: np.ndarray) -> tuple[float, np.ndarray]:
        costs, axes = eigenproblem(points, class_terms(domains, labels))
        for _ in range(n_rounds):
            labels = classify(points @ axes[:, :n_kept], labels)
            costs, axes = eigenproblem(points, class_terms(domains, labels))
        return costs[: n_classes - 1].sum(), labels

    centred = points.copy()
    for rows in domains:
        centred[rows] -= points[rows].mean(axis=0)
    runs = [improve(classify(first, known)) for first in (points, centred)]
    return min(runs, key=lambda run: run[0])[1]


def discriminant(points: np.ndarray, votes: np.ndarray) -> Linear:
    """Fisher's linear discriminant, with the covariance shrunk halfway to a sphere.

    `votes` holds each point's weight in each class. The classes count as equally likely.
    """
    totals = votes.sum(axis=0)
    means = votes.T @ points / np.where(totals, totals, 1)[:, None]
    residuals = (points - means[votes.argmax(axis=1)]) * np.sqrt(votes.sum(axis=1))[:, None]
    covariance = residuals.T @ residuals / totals.sum()
    covariance += (covariance.diagonal().mean() or 1.0) * np.eye(len(covariance))
    weights = np.linalg.solve(covariance, means.T).T
    return Linear(weights, -np.sum(weights * means, axis=1) / 2)
