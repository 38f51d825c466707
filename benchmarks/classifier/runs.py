"""One fit, with any stage of the method taken out, and its scores. Fits are cached."""

import hashlib
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from ablations import WITHOUT_LABELS
from prepared import memory, prepare, unadapted
from sklearn.metrics import f1_score

from stiefel_da import _classifier
from stiefel_da._classifier.fit import Adaptation
from stiefel_da._classifier.learner import Learner
from stiefel_da._classifier.training_set import TrainingSet
from stiefel_da._explain.comparison import Comparison, compare

FILES = sorted(Path(_classifier.__file__).parent.glob("*.py"))
#: A change to the method makes the cached fits stale.
VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, FILES))).hexdigest()


class Run(NamedTuple):
    """A fit's probabilities for the target, its strategy or fallback, and its own score."""

    proba: np.ndarray
    strategy: str
    own_score: Comparison | None


def truth(name: str, data: Path) -> np.ndarray:
    task = prepare(name, data)
    return task.labels[task.n_source :]


def order(name: str, data: Path, seed: int) -> np.ndarray:
    """The target's rows, in the order in which they are labelled."""
    return np.random.default_rng(seed).permutation(len(truth(name, data)))


def run(
    name: str,
    data: Path,
    n_labels: int = 0,
    seed: int = 0,
    *,
    given: bool = False,
    without: str | None = None,
) -> Run:
    """Fit with some target labels, the true balance if `given`, and `without` one stage."""
    return Run(*_run(name, data, n_labels, seed, given, without, VERSION))


@memory.cache
def _run(name, data, n_labels, seed, given, without, version):
    task = prepare(name, data)
    rows, labels, n_source = task[:3]
    counts = np.bincount(labels[n_source:], minlength=labels.max() + 1) + 1e-3
    labels[n_source + order(name, data, seed)[n_labels:]] = -1
    learner = Learner(
        TrainingSet(rows, labels, n_source),
        unadapted(name, data),
        task.regression,
        np.random.default_rng(seed),
        prior=counts / counts.sum() if given else None,
    )
    stage = WITHOUT_LABELS.get(without)
    with (
        mock.patch(f"stiefel_da._classifier.{stage.name}", stage.stand_in)
        if stage
        else nullcontext()
    ):
        outcome = Adaptation(learner, class_weight=np.ones(len(counts))).run()
    return (
        outcome.model.probabilities(rows[n_source:]),
        str(outcome.fallback or outcome.strategy),
        outcome.held_out
        and compare(
            np.arange(len(counts)), *outcome.held_out, outcome.regression[1], outcome.is_sample
        ),
    )


def scores(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Accuracy, macro-F1, and expected calibration error in ten bins, in percent."""
    right, confidence = proba.argmax(axis=1) == labels, proba.max(axis=1)
    f1 = f1_score(labels, proba.argmax(axis=1), labels=np.unique(labels), average="macro")
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), weights=confidence - right)
    return 100 * np.array([right.mean(), f1, np.abs(gaps).sum() / len(right)])
