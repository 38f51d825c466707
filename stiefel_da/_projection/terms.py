"""Which groups of documents the cost compares: the two domains, or each domain's classes.

With μ a group's mean in the kernel's feature space, ⟨μ_g, μ_h⟩ is the mean kernel value between
groups g and h. So any weighted sum of squared MMDs is `Σ coefficients[g, h] ⟨μ_g, μ_h⟩`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stiefel_da._core.domains import Domains
from stiefel_da._core.mmd import TWO_DOMAINS


class Terms(NamedTuple):
    """The groups, and what each weighs in the cost."""

    #: Each group's row indices.
    groups: Sequence[np.ndarray]
    #: Each group's share of its domain.
    shares: np.ndarray
    #: Symmetric, and each row sums to 0.
    coefficients: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """Each group's share of all documents, with each domain counting the same."""
        return self.shares / self.shares.sum()


def paper_terms(domains: Domains) -> Terms:
    """The squared MMD between source and target. One domain alone has none."""
    coefficients = TWO_DOMAINS if len(domains) == 2 else np.zeros((1, 1))
    return Terms(domains, np.ones(len(domains)), coefficients)


def class_terms(domains: Domains, labels: np.ndarray) -> Terms:
    """The mismatch between the domains, less the separation between the classes.

    `labels` holds each row's class by position, or -1 where that is unknown.
    """
    keys, groups, shares = [], [], []
    for domain, rows in enumerate(domains):
        for label in np.unique(labels[rows]):
            members = rows[labels[rows] == label]
            keys.append((domain, label))
            groups.append(np.resize(members, max(len(members), 2)))  # A lone row is its own pair.
            shares.append(len(members) / len(rows))
    domain_of, class_of = np.transpose(keys)
    weights = np.array(shares)
    coefficients = _mismatch(domain_of == 0, class_of, weights) - _separation(class_of, weights)
    return Terms(groups, weights, coefficients)


def _mismatch(in_source: np.ndarray, class_of: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`Σ share |μ - μ'|²` over the target's groups.

    μ' is the source's mean of the same class, or of all its documents where the class is unknown.
    So a change in the classes' balance is no mismatch, nor is a class that one domain lacks.
    """
    partners = in_source * shares * ((class_of[:, None] == class_of) | (class_of[:, None] < 0))
    matched = ~in_source & partners.any(axis=1)
    gaps = np.eye(len(shares))[matched] - _normalized(partners[matched])
    return gaps.T @ (shares[matched, None] * gaps)


def _separation(class_of: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`Σ share |μ - μ̄|²` over the classes, where a class's μ lies midway between the domains'."""
    members = np.unique(class_of[class_of >= 0])[:, None] == class_of
    means, balance = _normalized(members), _normalized(members @ shares)
    spreads = means - balance @ means
    return spreads.T @ (balance[:, None] * spreads)


def _normalized(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)
