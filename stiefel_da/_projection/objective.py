"""The cost of Pölitz, Duivesteijn and Morik (2016), as a Pymanopt problem."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from pymanopt.manifolds import Stiefel
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic import ProjectionProblem, Stratified
from stiefel_da._core.domains import Matrix, at_most, stack_domains
from stiefel_da._core.mmd import (
    MEDIAN_SAMPLE,
    all_pairs_mmd,
    all_pairs_mmd_gradient,
    check_bandwidth,
    median_distance,
)
from stiefel_da._core.validation import check_whole_number
from stiefel_da._projection.subspace import leading_subspace

ALL_PAIRS_SAMPLE = 3000


class PaperProblem(ProjectionProblem):
    """:class:`AdaptationProblem` on rows of one matrix, which is neither checked nor copied.

    ``domains`` holds the source's row indices and the target's. Given one set of rows alone, the
    cost has no MMD term.
    """

    def __init__(
        self,
        documents: Matrix,
        domains: Sequence[np.ndarray],
        n_components: int,
        *,
        variance_weight: float,
        bandwidth: float,
        manifold: Callable[[int, int], Manifold] = Stiefel,
    ) -> None:
        self.variance_weight, self.bandwidth = variance_weight, bandwidth
        self._has_mmd = len(domains) == 2
        # Another seed than the SVD's, so that a large corpus judges a fit on unseen documents.
        samples = [at_most(ALL_PAIRS_SAMPLE, rows, seed=1) for rows in domains]
        self.sample = documents[np.concatenate(samples)]
        self._n_source = len(samples[0])
        self._shares = np.concatenate(
            [np.full(len(rows), 1 / len(rows) / len(samples)) for rows in samples]
        )
        super().__init__(
            manifold(documents.shape[1], n_components),
            self.loss,
            Stratified(documents, domains, rows_per_sample=2),
            loss_gradient=self.loss_gradient,
        )

    def loss(self, projected: np.ndarray) -> float:
        """The mean cost of a batch: its source pairs, then as many target pairs, projected."""
        h = sum(np.mean(kernel) for _, _, _, kernel in self._pairs(projected))
        return h - 4 * self.variance_weight * np.sum(projected**2) / len(projected)

    def loss_gradient(self, projected: np.ndarray) -> np.ndarray:
        """Its derivative, from ``∂k(a, b)/∂a = -k(a, b) (a - b) / σ² = -∂k(a, b)/∂b``."""
        gradient = -8 * self.variance_weight / len(projected) * projected
        for a, b, difference, kernel in self._pairs(projected):
            pull = (kernel / (len(kernel) * self.bandwidth**2))[:, None] * difference
            gradient[a] -= pull
            gradient[b] += pull
        return gradient

    @property
    def cost(self) -> Callable[[np.ndarray], float]:
        return self._all_pairs_cost

    @property
    def euclidean_gradient(self) -> Callable[[np.ndarray], np.ndarray]:
        return self._all_pairs_gradient

    @property
    def euclidean_hessian(self) -> Any:
        raise NotImplementedError("The cost has no Euclidean Hessian. Use riemannian_hessian.")

    def signal_share(self, point: np.ndarray, batch_size: int) -> float:
        """How much of a batch's gradient is not noise: from near 0 at the optimum, up to 1."""
        rng, every = np.random.default_rng(0), np.arange(self.sample.shape[0])
        parts = np.split(every, [self._n_source]) if self._has_mmd else [every]
        rows = np.concatenate([rng.choice(part, 2 * batch_size) for part in parts])
        whole = np.linalg.norm(self.riemannian_gradient(point))
        noisy = np.linalg.norm(self.batch_gradient(point, self.sample[rows]))
        return float(np.clip(4 * whole / noisy, 1e-6, 1)) if noisy else 1.0

    def _mmd_slope(self, projected: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """The all-pairs MMD's derivative by the projected sample Y, `L(Y) Y`, or `L(Y) columns`."""
        return all_pairs_mmd_gradient(projected, self._n_source, self.bandwidth, columns)

    def _pairs(self, projected: np.ndarray) -> list[tuple[slice, slice, np.ndarray, np.ndarray]]:
        """For each of h's four terms: the rows a and b, ``a - b``, and ``±k(a, b)``."""
        if not self._has_mmd:
            return []
        half = len(projected) // 2
        x1, x2 = slice(0, half, 2), slice(1, half, 2)
        y1, y2 = slice(half, None, 2), slice(half + 1, None, 2)
        pairs = []
        for sign, a, b in ((1, x1, x2), (1, y1, y2), (-1, x1, y2), (-1, x2, y1)):
            difference = projected[a] - projected[b]
            squared = np.einsum("ij,ij->i", difference, difference)
            pairs.append((a, b, difference, sign * np.exp(squared / (-2 * self.bandwidth**2))))
        return pairs

    def _all_pairs_cost(self, point: np.ndarray) -> float:
        projected = np.asarray(self.sample @ point, dtype=float)
        variance = self._shares @ np.sum(projected**2, axis=1)
        h = all_pairs_mmd(projected, self._n_source, self.bandwidth) if self._has_mmd else 0.0
        return float(h - 4 * self.variance_weight * variance)

    def _all_pairs_gradient(self, point: np.ndarray) -> np.ndarray:
        projected = np.asarray(self.sample @ point, dtype=float)
        slope = -8 * self.variance_weight * self._shares[:, None] * projected
        if self._has_mmd:
            slope += self._mmd_slope(projected)
        return self.sample.T @ slope


class AdaptationProblem(PaperProblem):
    """Find the projection under which two domains look alike and keep most of their length.

    The point P has shape (n_features, n_components), with PᵀP = I. One sample is two source
    documents x₁, x₂ and two target documents y₁, y₂, so a batch of size m has 4m rows. With
    ``x' = Pᵀx`` and ``k(a, b) = exp(-|a - b|² / (2σ²))``, its cost is ::

        h - λ (|x₁'|² + |x₂'|² + |y₁'|² + |y₂'|²)
        h = k(x₁', x₂') + k(y₁', y₂') - k(x₁', y₂') - k(x₂', y₁')

    The mean of h is the squared MMD between the projected domains. ``problem.cost`` and its
    gradient are the exact mean over all samples, the *all-pairs cost*. Of a domain with more than
    3,000 documents they use a fixed 3,000; the batches use them all.

    Args:
        source: Dense or sparse, of shape (n_source, n_features).
        target: Dense or sparse, of shape (n_target, n_features).
        n_components: The dimension of the subspace.
        variance_weight: λ, which multiplies the squared lengths and not the MMD. Raising it keeps
            more of the documents and moves the answer toward a truncated SVD. Lowering it matches
            the domains more closely, and near 0 does so by discarding everything.
        bandwidth: σ, or ``"median"`` for the median distance between documents under the SVD
            projection. It stays fixed, and ``problem.bandwidth`` holds the number.
    """

    def __init__(
        self,
        source: Matrix,
        target: Matrix,
        n_components: int,
        *,
        variance_weight: float = 5.0,
        bandwidth: float | str = "median",
    ) -> None:
        documents, *domains = stack_domains(source, target)
        check_settings(n_components, documents.shape[1], variance_weight, bandwidth)
        if isinstance(bandwidth, str):
            basis = leading_subspace(documents, domains, n_components)
            bandwidth = median_bandwidth(documents, domains, basis)
        super().__init__(
            documents, domains, n_components, variance_weight=variance_weight, bandwidth=bandwidth
        )


def median_bandwidth(documents: Matrix, domains: Sequence[np.ndarray], basis: np.ndarray) -> float:
    """The median distance between the documents, projected on a basis."""
    return median_distance(documents[at_most(MEDIAN_SAMPLE, np.concatenate(domains))] @ basis)


def check_settings(
    n_components: Any, n_features: int, variance_weight: object, bandwidth: object
) -> None:
    check_whole_number("n_components", n_components)
    if n_components > n_features:
        raise ValueError(
            f"n_components={n_components} is more than n_features={n_features}. "
            f"Ask for at most {n_features}."
        )
    if not isinstance(variance_weight, Real) or not 0 <= float(variance_weight) < math.inf:
        raise ValueError(f"variance_weight must be a number, 0 or more, not {variance_weight!r}.")
    check_bandwidth(bandwidth)
