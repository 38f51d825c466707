"""The classifiers that follow each method, and the ways of choosing among their settings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

SOURCE, ORACLE, NEAREST = "source", "oracle", "1-NN"


class Predictions(NamedTuple):
    """What one fit says about the target rows."""

    by_setting: np.ndarray
    """The labels under each setting of the SVM, one setting a row."""
    source_accuracy: np.ndarray
    """Each setting's accuracy on held-out source rows."""
    nearest: np.ndarray
    """The label of the nearest source row."""

    @classmethod
    def final(cls, labels: np.ndarray) -> "Predictions":
        """For a method that is its own classifier, and leaves nothing to choose."""
        return cls(labels[None].astype(np.int8), np.zeros(1), labels.astype(np.int8))

    def chosen(self, rule: str, answers: np.ndarray, visible: Any = slice(None)) -> np.ndarray:
        """The labels that `rule` picks. Only the oracle reads `answers`, on the `visible` rows."""
        if rule == NEAREST:
            return self.nearest
        if rule == SOURCE:
            return self.by_setting[np.argmax(self.source_accuracy)]
        return self.by_setting[np.argmax((self.by_setting == answers)[:, visible].mean(axis=1))]


def classify(
    rows: Any,
    labels: np.ndarray,
    gammas: Sequence[float],
    costs: Sequence[float],
    weights: np.ndarray | None = None,
) -> Predictions:
    """Train an RBF SVM at each setting on the first rows, which `labels` are of; label the rest.

    Without `gammas` the SVM is linear.
    """
    n_source = len(labels)
    weights = np.ones(n_source) if weights is None else weights
    distances = euclidean_distances(rows, rows[:n_source], squared=True)
    distances /= distances[:n_source].mean() or 1.0
    source, target = np.arange(n_source), np.arange(n_source, len(distances))
    held_out = source % 4 == 0

    def predict(kernel: np.ndarray, train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
        train = train[weights[train] > 0]  # libsvm misplaces precomputed rows of weight 0.
        gram, cross = kernel[np.ix_(train, train)], kernel[np.ix_(test, train)]
        with config_context(assume_finite=True):
            svms = (SVC(C=cost, kernel="precomputed") for cost in costs)
            return [svm.fit(gram, labels[train], weights[train]).predict(cross) for svm in svms]

    on_target, on_held_out = [], []
    # To an SVM, -|a - b|² is the linear kernel: the terms in a alone and b alone cancel.
    kernels = (np.exp(-gamma * distances) for gamma in gammas) if gammas else [-0.1 * distances]
    for kernel in kernels:
        on_target += predict(kernel, source, target)
        on_held_out += predict(kernel, source[~held_out], source[held_out])
    return Predictions(
        np.array(on_target, dtype=np.int8),
        np.average(np.equal(on_held_out, labels[held_out]), axis=1, weights=weights[held_out]),
        labels[distances[target].argmin(axis=1)].astype(np.int8),
    )


def tuned_accuracy(runs: Sequence[Predictions], rule: str, answers: np.ndarray) -> float:
    """Choose among `runs` on the first tenth of the answers, and score on the others."""
    tenth = len(answers) // 10
    right = np.array([run.chosen(rule, answers, slice(tenth)) == answers for run in runs])
    return 100 * right[np.argmax(right[:, :tenth].sum(axis=1)), tenth:].mean()
