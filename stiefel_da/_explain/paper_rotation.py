"""The paper's rotation of words, from the exact minimum of its cost."""

import functools
from collections.abc import Callable, Iterable

import numpy as np
import pymanopt
from scipy import sparse

from stiefel_da._core.domains import stack_domains
from stiefel_da._explain.rotation import (
    MIN_WORDS,
    Rotation,
    capped,
    dimension,
    measured_rows,
    second_moment,
)
from stiefel_da._projection.problem import AdaptationProblem
from stiefel_da._projection.subspace import median_bandwidth
from stiefel_da._words.corpus import Corpus, as_texts

_VARIANCE_WEIGHT = 5.0


def word_rotation(source_texts: Iterable[str], target_texts: Iterable[str]) -> Rotation:
    """Measure the rotation of the words of two domains. It needs no labels, and no seed.

    Up to 2,000 words are measured: the commonest of those in 0.5% of the documents, without
    English function words other than negations. At most 2,000 documents of each domain are used.

    This is the paper's angle. Which words turn most depends heavily on the sample of documents;
    `Explanation.most_rotated` lists words that recur.
    """
    source = [text for text in as_texts(source_texts, "source_texts") if text]
    target = [text for text in as_texts(target_texts, "target_texts") if text]
    corpus = Corpus.from_texts(source, target)
    words, rows = measured_rows(corpus)
    if len(words) < MIN_WORDS:
        raise ValueError(
            f"The {len(source) + len(target)} documents share too few words to measure a "
            "rotation. Give more documents, or longer ones."
        )
    return _measure(words, capped(rows[: len(source)]), capped(rows[len(source) :]))


def _measure(words: list[str], source: sparse.csr_array, target: sparse.csr_array) -> Rotation:
    """Find P₀ exactly, and P by conjugate gradient from it.

    A rotation is a few degrees, far less than the noise in a stochastic solver's end point.
    """
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(second_moment(source, target)))
    n_components = dimension(int(np.sum(variances > 1e-9 * variances[0])))
    plain = np.ascontiguousarray(axes[:, :n_components])

    documents, *domains = stack_domains(source, target)
    bandwidth = median_bandwidth(documents, domains, plain)
    problem = AdaptationProblem(
        source, target, n_components, variance_weight=_VARIANCE_WEIGHT, bandwidth=bandwidth
    )
    projection = _minimize(problem, plain, _newton_scaling(variances, axes, n_components))
    return Rotation(words, _angles(projection, plain), projection, plain, source, target)


def _angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row, the angle between the two subspaces' projectors; 0 for a word outside one."""
    inner = np.sum((first @ (first.T @ second)) * second, axis=1)
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    cosines = np.divide(inner, lengths, out=np.ones_like(inner), where=lengths > 1e-12)
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def _newton_scaling(
    variances: np.ndarray, axes: np.ndarray, n_components: int
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """The inverse Hessian of the variance term at P₀, as a preconditioner.

    Turning kept axis j towards discarded axis i has curvature 8λ(vⱼ - vᵢ). Those gaps span four
    orders of magnitude, which costs plain conjugate gradient hundreds of iterations.
    """
    discarded = np.ascontiguousarray(axes[:, n_components:])
    gaps = variances[:n_components] - variances[n_components:, None]
    curvature = 8 * _VARIANCE_WEIGHT * (gaps + 0.003 * variances[n_components - 1])

    def precondition(point: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        step = discarded @ (discarded.T @ gradient / curvature)
        return step - point @ (point.T @ step)

    return precondition


class _WholeStepFirst:
    """Armijo backtracking from a step of 1, which is nearly right after Newton scaling."""

    def search(
        self,
        cost: Callable[[np.ndarray], float],
        manifold: pymanopt.manifolds.Stiefel,
        point: np.ndarray,
        direction: np.ndarray,
        value: float,
        slope: float,
    ) -> tuple[float, np.ndarray]:
        for length in 0.5 ** np.arange(12):
            trial = manifold.retraction(point, length * direction)
            if cost(trial) < value + 0.1 * length * slope:
                return length * manifold.norm(point, direction), trial
        return 0.0, point


def _minimize(
    problem: pymanopt.Problem,
    start: np.ndarray,
    preconditioner: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    # The solver asks again for the cost of the point that the line search has just accepted.
    @functools.lru_cache(maxsize=1)
    def cost_of(point: bytes) -> float:
        return problem.cost(np.frombuffer(point).reshape(start.shape))

    on_manifold = pymanopt.function.numpy(problem.manifold)
    preconditioned = pymanopt.Problem(
        problem.manifold,
        on_manifold(lambda point: cost_of(point.tobytes())),
        euclidean_gradient=on_manifold(lambda point: problem.euclidean_gradient(point)),
        preconditioner=preconditioner,
    )
    solver = pymanopt.optimizers.ConjugateGradient(
        line_searcher=_WholeStepFirst(), max_iterations=25, min_gradient_norm=1e-5, verbosity=0
    )
    # Pymanopt's update divides 0 by 0 when the start is already a minimum.
    with np.errstate(invalid="ignore", divide="ignore"):
        return solver.run(preconditioned, initial_point=start).point
