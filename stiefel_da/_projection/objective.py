"""The cost of Pölitz, Duivesteijn and Morik (2016), and the same told about classes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from pymanopt.manifolds import Stiefel
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic import ProjectionProblem, StochasticResult, StopReason, Stratified
from stiefel_da._core.domains import Matrix, at_most
from stiefel_da._core.mmd import kernel_sum, kernel_sum_gradient
from stiefel_da._projection.terms import Terms

ALL_PAIRS_SAMPLE = 3000


class SampleLoss:
    """The cost of projected samples. Each is two documents of each group g, at a_g and b_g::

        Σ coefficients[g, h] k(a_g, b_h) - 2λ Σ weights[g] (|a_g|² + |b_g|²)

    Where the groups are the two domains, that is the paper's cost. It stands apart from the
    problem, whose own methods would make a cycle that keeps the documents in memory.
    """

    def __init__(self, terms: Terms, variance_weight: float, bandwidth: float) -> None:
        self.variance_weight, self.bandwidth = variance_weight, bandwidth
        self._coefficients, self._pair_weights = terms.coefficients, terms.weights.repeat(2)

    def value(self, projected: np.ndarray) -> float:
        """The mean cost of a projected batch, which holds as many pairs of each group in turn."""
        samples = self._samples(projected)
        variance = np.einsum("sri,sri->r", samples, samples) @ self._pair_weights / len(samples)
        return float(self._kernel(samples).sum() - 2 * self.variance_weight * variance)

    def gradient(self, projected: np.ndarray) -> np.ndarray:
        """Its derivative, from ``∂k(a, b)/∂a = k(a, b) (b - a) / σ²``."""
        samples = self._samples(projected)
        count, width, _ = samples.shape
        # Each row's derivative is a mix of its sample's rows, by the kernel's Laplacian.
        mix = np.zeros((count, width, width), samples.dtype)
        mix[:, ::2, 1::2] = self._kernel(samples) / self.bandwidth**2
        mix += mix.swapaxes(1, 2)
        diagonal = mix.sum(axis=2) + 4 * self.variance_weight / count * self._pair_weights
        mix.reshape(count, -1)[:, :: width + 1] = -diagonal
        slope = (mix @ samples).reshape(count, width // 2, -1)
        return slope.swapaxes(0, 1).reshape(projected.shape)

    def _samples(self, projected: np.ndarray) -> np.ndarray:
        """A batch by sample. Each sample's rows are a and b of the first group, and so on."""
        n_groups, size = len(self._coefficients), projected.shape[1]
        by_sample = projected.reshape(n_groups, -1, 2 * size).swapaxes(0, 1)
        return by_sample.reshape(-1, 2 * n_groups, size)

    def _kernel(self, samples: np.ndarray) -> np.ndarray:
        """``coefficients[g, h] k(a_g, b_h)`` for each sample, over the number of samples."""
        # Distances are found from inner products, in which a common offset would cost digits.
        near = samples - samples[0, 0]
        halves = np.einsum("sri,sri->sr", near, near) / 2
        exponents = near[:, ::2] @ near[:, 1::2].swapaxes(1, 2)
        exponents -= halves[:, ::2, None] + halves[:, None, 1::2]
        kernel = np.exp(np.minimum(exponents, 0) / self.bandwidth**2)
        return kernel * (self._coefficients / len(samples))


class GroupProblem(ProjectionProblem):
    """`AdaptationProblem` on groups of rows of one matrix, which is neither checked nor copied."""

    def __init__(
        self,
        documents: Matrix,
        terms: Terms,
        n_components: int,
        *,
        variance_weight: float,
        bandwidth: float,
        manifold: Callable[[int, int], Manifold] = Stiefel,
    ) -> None:
        self.variance_weight, self.bandwidth = variance_weight, bandwidth
        self._coefficients = terms.coefficients
        self._sample_loss = SampleLoss(terms, variance_weight, bandwidth)
        # Another seed than the SVD's, so that a large corpus judges a fit on unseen documents.
        samples = [
            at_most(max(math.ceil(ALL_PAIRS_SAMPLE * share), 2), rows, seed=1)
            for rows, share in zip(terms.groups, terms.shares, strict=True)
        ]
        self.sample = documents[np.concatenate(samples)]
        self._sizes = [len(rows) for rows in samples]
        self._row_weights = np.repeat(terms.weights / self._sizes, self._sizes)
        super().__init__(
            manifold(documents.shape[1], n_components),
            self._sample_loss.value,
            Stratified(documents, terms.groups, rows_per_sample=2),
            loss_gradient=self._sample_loss.gradient,
        )

    def loss(self, projected: np.ndarray) -> float:
        """The mean cost of a projected batch, which holds as many pairs of each group in turn."""
        return self._sample_loss.value(projected)

    def loss_gradient(self, projected: np.ndarray) -> np.ndarray:
        """Its derivative by that batch."""
        return self._sample_loss.gradient(projected)

    @property
    def cost(self) -> Callable[[np.ndarray], float]:
        return self._all_pairs_cost

    @property
    def euclidean_gradient(self) -> Callable[[np.ndarray], np.ndarray]:
        return self._all_pairs_gradient

    @property
    def euclidean_hessian(self) -> Any:
        raise NotImplementedError("The cost has no Euclidean Hessian. Use riemannian_hessian.")

    def _kernel_slope(
        self, projected: np.ndarray, columns: np.ndarray | None = None, dtype: DTypeLike = float
    ) -> np.ndarray:
        """The kernel sum's derivative by the projected sample Y, `L(Y) Y`, or `L(Y) columns`."""
        return kernel_sum_gradient(
            projected, self._sizes, self._coefficients, self.bandwidth, columns, dtype
        )

    def _all_pairs_cost(self, point: np.ndarray) -> float:
        projected = np.asarray(self.sample @ point, dtype=float)
        variance = self._row_weights @ np.sum(projected**2, axis=1)
        kernels = kernel_sum(projected, self._sizes, self._coefficients, self.bandwidth)
        return float(kernels - 4 * self.variance_weight * variance)

    def _all_pairs_gradient(self, point: np.ndarray) -> np.ndarray:
        projected = np.asarray(self.sample @ point, dtype=float)
        slope = -8 * self.variance_weight * self._row_weights[:, None] * projected
        return self.sample.T @ (slope + self._kernel_slope(projected))


def descend(optimizer: Any, problem: GroupProblem, start: np.ndarray | None) -> StochasticResult:
    """Run an optimizer. It would return on Ctrl-C, and a fit must not then pass as finished."""
    result = optimizer.run(problem, initial_point=start)
    if result.stop_reason is StopReason.INTERRUPTED:
        raise KeyboardInterrupt
    return result
