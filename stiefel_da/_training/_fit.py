"""The order of the stages, and the one linear model that they end in."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.preprocessing import normalize

from .._projection import StiefelProjection
from . import _guard as guard
from ._balance import keep_every_class, match_prior, standardize
from ._corpus import Belief, Corpus, equalize
from ._self_training import self_train
from ._topics import classes_are_topics, label_topics
from ._unadapted import fit_unadapted
from ._word_model import Linear, draw_folds, fit_words, held_out_scores, importance

LOG = {}
SP = 1
LOOP_BASIS = False
FINAL_BASIS = True
FWS = dict(teacher=0.3, topics=0.3)
FWS["self-training"] = 1
FLAM = 0.5
BLEND = 0.0


class Outcome(NamedTuple):
    model: Linear
    unadapted: Linear
    basis: np.ndarray
    prior: np.ndarray
    strategy: str
    messages: list[str]


def adapt(
    corpus: Corpus,
    names: Sequence[str],
    *,
    n_components: int,
    n_rounds: int,
    prior: np.ndarray | None,
    teacher: np.ndarray | None,
    rng: np.random.Generator,
) -> Outcome:
    unadapted = fit_unadapted(corpus.documents[corpus.source], corpus.labels)
    basis, coordinates = learn_subspace(corpus, corpus.votes(), n_components, rng)
    messages = list(guard.too_small(corpus, names))
    if messages:
        prior = corpus.source_prior if prior is None else prior
        return Outcome(unadapted, unadapted, basis, prior, "none", messages)
    if teacher is not None:
        strategy, belief = "teacher", _believe_teacher(teacher, prior)
    else:
        rounds = self_train(corpus, prior, n_rounds, rng, basis if LOOP_BASIS else None)
        messages = list(guard.doubt_rounds(corpus, rounds, names))
        strategy, belief = "self-training", rounds[-1].belief
        LOG["an"] = belief.labels
        if classes_are_topics(corpus):
            strategy, belief = "topics", label_topics(corpus, coordinates, prior, rng)
    LOG["ho"] = belief.labels
    votes = corpus.votes(belief.votes, source=FWS[strategy])
    model = fit_words(corpus, votes, basis=basis if FINAL_BASIS else None, penalty=FLAM)
    target = corpus.documents[corpus.target]
    if BLEND:
        a = BLEND * model.scores(target).std(0).mean() / unadapted.scores(target).std(0).mean()
        model = Linear(model.weights + a * unadapted.weights, model.offsets + a * unadapted.offsets)
    model = _calibrate(model, model.scores(target), softmax(belief.logits, axis=1))
    return Outcome(model, unadapted, basis, belief.prior, strategy, messages)


def learn_subspace(
    corpus: Corpus, votes: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's subspace for the scaled words, and the target's coordinates in it."""
    documents = normalize(corpus.documents @ sparse.diags_array(importance(corpus, votes) ** SP))
    domains = np.repeat([0, -1], [len(corpus.labels), corpus.n_target])
    projection = StiefelProjection(size, max_iter=STEPS, random_state=rng.integers(2**31))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No sample_domain")  # The classifier has said so.
        projection.fit(documents, sample_domain=domains if corpus.n_target > 1 else None)
    basis = projection.components_.T
    return basis, documents[corpus.target] @ basis


STEPS = 100


def _believe_teacher(probabilities: np.ndarray, prior: np.ndarray | None) -> Belief:
    logits = 1.5 * standardize(np.log(probabilities + 1e-6))
    if prior is None:
        prior = keep_every_class(softmax(logits, axis=1).mean(axis=0))
    return Belief(match_prior(logits, prior) - np.log(prior), prior)


def _calibrate(model: Linear, scores: np.ndarray, wanted: np.ndarray) -> Linear:
    """Scale and shift a model so that its ``scores`` give the ``wanted`` probabilities."""

    def cross_entropy(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(parameters[0] * scores + parameters[1:], axis=1)
        errors = (np.exp(logs) - wanted) / len(scores)
        gradient = np.append(np.sum(errors * scores), errors.sum(axis=0))
        return -np.sum(wanted * logs) / len(scores), gradient

    start = np.append(1.0, np.zeros(scores.shape[1]))
    bounds = [(1e-3, 1e3)] + [(None, None)] * scores.shape[1]
    slope, *shifts = minimize(cross_entropy, start, jac=True, bounds=bounds).x
    return Linear(slope * model.weights, slope * model.offsets + shifts)
