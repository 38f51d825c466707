"""When to keep the unadapted model."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from stiefel_da._classifier.training_set import TINY, TrainingSet
from stiefel_da._classifier.unadapted import fit_unadapted
from stiefel_da._classifier.word_model import fit_words, held_out_scores
from stiefel_da._core.folds import deal_folds
from stiefel_da._core.intervals import wilson_interval

MIN_TARGET = 10
#: Scores that correlate less than this are about different things.
MIN_CORRELATION = 0.3


class Fallback(str, Enum):
    """Why the model is the unadapted one."""

    SMALL_TARGET = "small target"
    UNLEARNABLE = "unlearnable source"
    WEAKER = "weaker model"
    DRIFTED = "drifted"
    OUTSCORED = "outscored"

    __str__ = str.__str__
    __repr__ = str.__repr__


#: `TextAdapter.load` recognises a stored model's fallback by these sentences, so they must stay.
REASONS = {
    Fallback.SMALL_TARGET: f"Adapting needs at least {MIN_TARGET} target documents.",
    Fallback.UNLEARNABLE: "Even on the source, a model did no better than guessing.",
    Fallback.WEAKER: "On the source, the model that adapts did worse than logistic regression.",
    Fallback.DRIFTED: (
        "What adapting found in the target had little to do with what the source teaches. The two "
        "may share too few of the words that tell the classes apart."
    ),
    Fallback.OUTSCORED: "On the labelled target documents, the unadapted model did better.",
}
NOT_ADAPTED = "So the model was not adapted: it predicts from the source's labels alone."
REGRESSED = "So the model is logistic regression on the labels of both domains."
NO_SAMPLE = (
    "The labelled documents seem to be no random sample of the target: rows were skipped, or they "
    "differ from the others, or all are of one class. The model learns from them, but they cannot "
    "measure its accuracy or the class balance. Label a random sample."
)
ONE_CLASS = (
    "The target's labels are all of one class, so the model gives that class to nearly every "
    "document. If you marked only that class, the model is wrong: label every row that you read."
)
LABELS_ALONE = (
    f"Adapting needs at least {MIN_TARGET} target documents, so the model is logistic regression "
    "on the labels of both domains."
)
TEACHER_LEFT_OUT = (
    "The words could not predict the labels suggested for the target, so those were left out."
)


class GuardWarning(UserWarning):
    """A fit kept the unadapted model, or could not use something that it was given."""


class HeldOut(NamedTuple):
    """Two models' probabilities for the labelled target rows, each made without that row's label.

    Attributes:
        labels: The rows' true classes, by position in `classes_`.
        adapted: Cross-validated, of shape (n_labelled, n_classes).
        unadapted: From the model of the source alone.
    """

    labels: np.ndarray
    adapted: np.ndarray
    unadapted: np.ndarray

    def accuracy(self) -> tuple[float, tuple[float, float]]:
        """The adapted model's accuracy, and its 95% interval by Wilson's method."""
        right = self.adapted.argmax(axis=1) == self.labels
        return float(right.mean()), wilson_interval(right.sum(), len(right))


def are_related(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two models rank the documents alike, whatever their scales and offsets."""
    first, second = (s - s.mean(axis=0) for s in (first, second))
    first, second = (s - s.mean(axis=1, keepdims=True) for s in (first, second))
    lengths = np.linalg.norm(first) * np.linalg.norm(second)
    return bool(np.vdot(first, second) > MIN_CORRELATION * lengths + TINY)


def is_learnable(data: TrainingSet) -> bool:
    """Whether the source's held-out scores favour the right classes, by over two standard errors.

    Self-training's own scores cannot tell, as a label comes back to them through the target.
    """
    scores = held_out_scores(data, data.votes(), np.random.default_rng(0))[data.source]
    votes = data.source_votes
    weights = votes.sum(axis=1)
    centred = scores - np.average(scores, axis=0, weights=weights)
    terms = np.sum(centred * votes, axis=1)
    return bool(terms.sum() > 2 * np.linalg.norm(terms))


def regression_leads(data: TrainingSet, rng: np.random.Generator) -> bool:
    """Whether logistic regression beats the word model on a fold of the source, beyond chance.

    With more than two classes, least squares can let some mask the others. The lead must pass two
    standard errors.
    """
    labels, weights = data.labels[data.source], data.source_votes.sum(axis=1)
    is_held = deal_folds(labels, rng) == 0
    held, rest = np.flatnonzero(is_held), np.flatnonzero(~is_held)
    if len(np.unique(labels[rest])) < 3:
        return False
    votes = np.zeros((len(data.labels), data.n_classes))
    votes[rest] = data.source_votes[rest]
    regression = fit_unadapted(data.documents[rest], labels[rest], data.n_classes, weights[rest])
    theirs, ours = (
        model.best(data.documents[held]) == labels[held]
        for model in (regression, fit_words(data, votes))
    )
    leads = weights[held] * (1.0 * theirs - ours)
    return bool(leads.sum() > 2 * np.linalg.norm(leads))


def is_outscored(held_out: HeldOut, class_weights: np.ndarray) -> bool:
    """Whether the unadapted model leads by over one standard error (Breiman et al., 1984).

    Going by any lead at all, a few labels would often throw away the better model.
    """
    labels, adapted, unadapted = held_out
    leads = 1.0 * (unadapted.argmax(axis=1) == labels) - (adapted.argmax(axis=1) == labels)
    leads *= class_weights[labels]
    return bool(leads.sum() > np.linalg.norm(leads) + TINY)
