"""The documents of one fit, and what the stages believe about the target's classes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._domains import Matrix

TINY = 1e-12


class Corpus:
    """The source's rows and then the target's, in a matrix that no one else holds.

    Labels travel as *votes*: an array with a row for each document and a column for each class.
    A row's sum is the weight of its document, so a row of zeros is an unlabelled document.
    """

    def __init__(self, documents: Matrix, labels: np.ndarray) -> None:
        self.labels = labels
        self.source, self.target = slice(len(labels)), slice(len(labels), None)
        self.n_target = documents.shape[0] - len(labels)
        self.counts = np.bincount(labels)
        self.n_classes = len(self.counts)
        self.source_prior = self.counts / len(labels)
        self.source_votes = equalize(np.eye(self.n_classes)[labels])
        if sparse.issparse(documents):
            documents = sparse.csr_array(documents)
            documents.sum_duplicates()
            self.variances = mean_variance_axis(documents, axis=0)[1]
            self.presence = sparse.csr_array(
                ((documents.data > 0).astype(float), documents.indices, documents.indptr),
                shape=documents.shape,
            )
        else:
            self.variances = documents.var(axis=0)
            self.presence = (documents > 0).astype(float)
        self.documents = documents

    def votes(self, target_votes: np.ndarray | None = None, *, source: float = 1.0) -> np.ndarray:
        """The votes of all documents, with a weight for the source's."""
        if target_votes is None:
            target_votes = np.zeros((self.n_target, self.n_classes))
        return np.vstack([source * self.source_votes, target_votes])


class Belief(NamedTuple):
    """The target's class balance, and each target document's log-likelihood under each class."""

    evidence: np.ndarray
    prior: np.ndarray

    @property
    def posterior(self) -> np.ndarray:
        return softmax(self.evidence + np.log(self.prior), axis=1)

    @property
    def logits(self) -> np.ndarray:
        """The scores that decide, which count the prior at half strength.

        All of it would give the best accuracy, but lose much of a rare class. None of it would
        give the best balanced accuracy, with many false alarms. Half comes close to both.
        """
        return self.evidence + PRIOR_POWER * np.log(self.prior)

    @property
    def labels(self) -> np.ndarray:
        return self.logits.argmax(axis=1)

    @property
    def votes(self) -> np.ndarray:
        """Each document's vote for its best class, weighted by its margin over the next."""
        second, best = np.sort(self.logits, axis=1)[:, -2:].T
        margins = best - second
        weights = np.tanh(margins / np.sqrt(np.mean(margins**2) + TINY))
        return equalize(np.eye(len(self.prior))[self.labels] * weights[:, None])


PRIOR_POWER = 0.5


def equalize(votes: np.ndarray) -> np.ndarray:
    """Scale the columns to one sum, so that all classes weigh the same."""
    totals = votes.sum(axis=0)
    return votes * (totals.mean() / (totals + TINY))


def class_means(values: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The mean row of ``values`` under each column of ``votes``."""
    return votes.T @ values / (votes.sum(axis=0)[:, None] + TINY)


def mean_recall(labels: np.ndarray, predicted: np.ndarray) -> float:
    """Balanced accuracy, over the classes that occur in ``labels``."""
    counts = np.bincount(labels)
    hits = np.bincount(labels, weights=predicted == labels)
    return float(np.mean(hits[counts > 0] / counts[counts > 0]))
