"""The target's class balance, and the offsets under which scores have it."""

import numpy as np
from scipy.special import softmax

from stiefel_da._classifier.training_set import TINY

#: Logits whose typical margin is this give probabilities that are all but 0 or 1.
DECISIVE_MARGIN = 20
MATCHING_STEPS = 200


def class_shares(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Each class's share of the labels, with half a label added to each (Jeffreys's prior)."""
    counts = np.bincount(labels, minlength=n_classes) + 0.5
    return counts / counts.sum()


def prior_offsets(logits: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """What to add to the logits so that each class's mean probability is its prior.

    This is Sinkhorn's scaling, as in Asano et al., "Self-labelling" (2020).
    """
    odds = softmax(logits, axis=1) + TINY**2
    factors = np.ones(len(prior))
    for _ in range(MATCHING_STEPS):
        factors = prior * len(odds) / (odds.T @ (1 / (odds @ factors)))
    return np.log(factors) - np.log(factors).mean()


def share_offsets(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What to add to the scores so that each class wins its share of the documents."""
    centre = scores.mean(axis=0)
    second, best = np.partition(scores - centre, -2, axis=1)[:, -2:].T
    slope = DECISIVE_MARGIN / (np.sqrt(np.mean((best - second) ** 2)) or 1.0)
    return prior_offsets(slope * (scores - centre), shares) / slope - centre
