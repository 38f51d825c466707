"""The cost as a Pymanopt problem on two matrices."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stiefel_da._core.domains import Domains, Matrix, stack_domains
from stiefel_da._core.mmd import check_bandwidth
from stiefel_da._core.validation import check_whole_number, is_auto, read_labels
from stiefel_da._projection.linear_limit import class_start, class_variance_weight, search_space
from stiefel_da._projection.objective import GroupProblem
from stiefel_da._projection.subspace import leading_subspace, median_bandwidth
from stiefel_da._projection.terms import class_terms, paper_terms

_PAPER_VARIANCE_WEIGHT = 5.0


class AdaptationProblem(GroupProblem):
    """Find the projection under which two domains look alike and keep most of their length.

    The point P has shape (n_features, n_components), with PᵀP = I. One sample is two source
    documents x₁, x₂ and two target documents y₁, y₂, so a batch of size m has 4m rows. With
    ``x' = Pᵀx`` and ``k(a, b) = exp(-|a - b|² / (2σ²))``, its cost is ::

        h - λ (|x₁'|² + |x₂'|² + |y₁'|² + |y₂'|²)
        h = k(x₁', x₂') + k(y₁', y₂') - k(x₁', y₂') - k(x₂', y₁')

    The mean of h is the squared MMD between the projected domains. With labels, a sample is two
    documents of each class in each domain, and the place of h is taken by ::

        Σ share(c) MMD²(source's class c, target's class c) - Σ share(c) MMD²(class c, all classes)

    which brings each class's domains together, and moves the classes apart.

    ``problem.cost`` and its gradient are the exact mean over all samples, the *all-pairs cost*. Of
    a domain with more than 3,000 documents they use a fixed 3,000; the batches use them all.

    Args:
        source: Dense or sparse, of shape (n_source, n_features).
        target: Dense or sparse, of shape (n_target, n_features).
        n_components: The dimension of the subspace.
        variance_weight: λ, which multiplies the squared lengths and not the MMD. Raising it keeps
            more of the documents and moves the answer toward a truncated SVD. Lowering it matches
            the domains more closely, and without labels near 0 does so by discarding everything.
            ``"auto"`` is the paper's 5, or with labels 1 / (120 σ²).
        bandwidth: σ, or ``"median"`` for the median distance between documents under the SVD
            projection, or with labels under `ClassAwareProjection`'s start. It stays fixed, and
            ``problem.bandwidth`` holds the number.
        source_labels: The class of each source document.
        target_labels: The class of each target document, true or guessed. Those with None, NaN,
            or -1 if that is no class of the source, are matched with the source as a whole.
    """

    def __init__(
        self,
        source: Matrix,
        target: Matrix,
        n_components: int,
        *,
        variance_weight: float | str = "auto",
        bandwidth: float | str = "median",
        source_labels: ArrayLike | None = None,
        target_labels: ArrayLike | None = None,
    ) -> None:
        documents, *domains = stack_domains(source, target)
        weight: Any = _PAPER_VARIANCE_WEIGHT if is_auto(variance_weight) else variance_weight
        check_settings(n_components, documents.shape[1], weight, bandwidth)
        if source_labels is None and target_labels is None:
            terms = paper_terms(domains)
            if isinstance(bandwidth, str):
                basis = leading_subspace(documents, domains, n_components)
                bandwidth = median_bandwidth(documents, domains, basis)
        else:
            labels = _stack_labels(source_labels, target_labels, domains)
            terms = class_terms(domains, labels)
            if isinstance(bandwidth, str):
                space = search_space(documents, domains, n_components, labels.max() + 1)
                basis = class_start(documents, terms, space, n_components)
                bandwidth = median_bandwidth(documents, domains, basis)
            if is_auto(variance_weight):
                weight = class_variance_weight(bandwidth)
        super().__init__(
            documents, terms, n_components, variance_weight=weight, bandwidth=bandwidth
        )


def _stack_labels(source_labels: Any, target_labels: Any, domains: Domains) -> np.ndarray:
    """Each row's class by position, or -1."""
    source, target = domains
    if source_labels is None:
        raise ValueError("target_labels need source_labels, to be matched with. Pass both.")
    entries: list[Any] = []
    for name, labels, rows in (
        ("source", source_labels, source),
        ("target", [None] * len(target) if target_labels is None else target_labels, target),
    ):
        labels = np.asarray(labels, dtype=object)
        if labels.shape != rows.shape:
            raise ValueError(
                f"{name}_labels must have one entry for each of the {len(rows)} {name} documents, "
                f"not shape {labels.shape}."
            )
        entries += labels.tolist()
    return read_labels(entries, source, target, len(entries))[1]


def check_settings(
    n_components: Any, n_features: int, variance_weight: object, bandwidth: object
) -> None:
    check_components(n_components, n_features)
    if not isinstance(variance_weight, Real) or not 0 <= float(variance_weight) < math.inf:
        raise ValueError(f"variance_weight must be a number, 0 or more, not {variance_weight!r}.")
    check_bandwidth(bandwidth)


def check_components(n_components: Any, n_features: int) -> None:
    check_whole_number("n_components", n_components)
    if n_components > n_features:
        raise ValueError(
            f"n_components={n_components} is more than n_features={n_features}. "
            f"Ask for at most {n_features}."
        )
