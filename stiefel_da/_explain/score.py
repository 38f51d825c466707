"""How well one model did on labelled documents."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import rankdata

from stiefel_da._core.intervals import design_effect, wilson_interval

_MAX_BINS = 8
_BIN_SIZE = 25  # documents, at least


@dataclass(frozen=True)
class Score:
    """One model's results on labelled documents.

    Attributes:
        classes: The model's classes, in the order of `confusion`.
        confusion: The number of documents, with a row for each true class and a column for each
            predicted one.
        calibration: The documents in groups of rising confidence. Each is its mean confidence,
            the number that were right, and its size.
        design_effect: How many of the documents are worth one independent document. It is 1
            unless some are copies of others, and it widens `interval`.
    """

    classes: tuple[Any, ...]
    confusion: tuple[tuple[int, ...], ...] = field(repr=False)
    calibration: tuple[tuple[float, int, int], ...] = field(repr=False)
    design_effect: float = field(repr=False, default=1.0)

    @property
    def accuracy(self) -> float:
        """The share of the documents that it got right."""
        return float(np.trace(self.confusion) / np.sum(self.confusion))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy."""
        right, count = int(np.trace(self.confusion)), int(np.sum(self.confusion))
        return wilson_interval(right, count, self.design_effect)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        return float(np.mean(list(self.recall.values())))

    @property
    def precision(self) -> dict[Any, float]:
        """For each class that was predicted, the share of those predictions that were right."""
        return self._share_right(axis=0)

    @property
    def recall(self) -> dict[Any, float]:
        """For each class that occurs, the share of its documents that were found."""
        return self._share_right(axis=1)

    @property
    def commonest(self) -> tuple[Any, float]:
        """The class with most documents, and the accuracy of always naming it."""
        counts = np.sum(self.confusion, axis=1)
        return self.classes[counts.argmax()], float(counts.max() / counts.sum())

    def _share_right(self, axis: int) -> dict[Any, float]:
        table = np.array(self.confusion)
        counts = zip(self.classes, table.diagonal().tolist(), table.sum(axis).tolist(), strict=True)
        return {label: right / total for label, right, total in counts if total}


def score(
    classes: np.ndarray, truth: np.ndarray, probabilities: np.ndarray, originals: np.ndarray
) -> Score:
    """Tally a model's probabilities against each document's true class, by position."""
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truth, predicted), 1)
    # Documents of equal confidence share a bin, or their order in the file would shape the plot.
    n_bins = min(max(len(truth) // _BIN_SIZE, 1), _MAX_BINS)
    bins = (rankdata(confidence).astype(int) - 1) * n_bins // len(truth)
    calibration = (
        (float(confidence[held].mean()), int(np.sum((predicted == truth)[held])), int(held.sum()))
        for held in (bins == number for number in np.unique(bins))
    )
    return Score(
        tuple(classes.tolist()),
        tuple(map(tuple, confusion.tolist())),
        tuple(calibration),
        design_effect(predicted == truth, originals),
    )
