"""Where classes are topics, label the target a whole cluster at a time.

A model of the source errs on many single documents, but seldom on the mean of a cluster. This
holds only if no cluster mixes the classes. It fails for sentiment, where documents cluster by
product, so it is first tried on the source, whose labels can tell.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from .._domains import Matrix
from ._balance import interpret, keep_every_class, match_prior, standardize
from ._corpus import TINY, Belief, Corpus, class_means, equalize, mean_recall

SMOOTHING = 0.03
SHARPNESS = 5
TOPICS_PER_CLASS = 5
KEEP = 0.9
CLUSTERED = 0.88
LOG = {}


def classes_are_topics(corpus: Corpus) -> bool:
    """Whether clustering the source, starting from its labels, leaves nearly all in place."""
    if corpus.documents.min() < 0 or corpus.n_target < 50 * corpus.n_classes:
        return False
    words = _unit_rows(corpus.documents[corpus.source])
    members = np.eye(corpus.n_classes)[corpus.labels]
    for _ in range(10):
        members = _regroup(words, members)[1]
        LOG["sE"] = 100 * mean_recall(corpus.labels, members.argmax(axis=1))
        if mean_recall(corpus.labels, members.argmax(axis=1)) < CLUSTERED:
            return False
    return True


def label_topics(
    corpus: Corpus, coordinates: np.ndarray, prior: np.ndarray | None, rng: np.random.Generator
) -> Belief:
    """Cluster the target by its ``coordinates`` in the subspace, and give each cluster a class.

    Single documents then move between the classes, for as long as that does not blur what the
    source says of them. Left to run, it would split a large class into its two largest topics.
    """
    words = _unit_rows(corpus.documents[corpus.target])
    source_counts = _unit_rows(corpus.documents[corpus.source]).T @ corpus.source_votes
    opinion = standardize(normalize(words, "l1") @ np.log(equalize(source_counts) + 0.1))

    topics = _find_topics(words, coordinates, TOPICS_PER_CLASS * corpus.n_classes, rng)
    members = _group(topics @ class_means(opinion, topics), prior)
    LOG["g"] = members.argmax(1)
    least = KEEP * _separation(opinion, members)
    LOG["sep"] = 100 * least / KEEP
    scores, members = _regroup(words, members, CW * source_counts)
    for i in range(15):
        step = _regroup(words, members, CW * source_counts)
        if _separation(opinion, step[1]) < least:
            break
        scores, members = step
    LOG["it"] = i
    return interpret(scores, keep_every_class(members.mean(axis=0)) if prior is None else prior)


CW = 0.05


def _unit_rows(documents: Matrix) -> sparse.csr_array:
    return normalize(sparse.csr_array(documents))


def _find_topics(
    words: sparse.csr_array, coordinates: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each document's shares in ``count`` topics: k-means in the subspace, refined on the words."""
    directions = normalize(coordinates)
    directions = normalize(directions - directions.mean(axis=0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer topics than asked will do.
        k_means = KMeans(count, n_init=1, max_iter=30, random_state=rng.integers(2**31))
        members = np.eye(count)[k_means.fit_predict(directions)]
    for _ in range(TOPIC_STEPS):
        members = _regroup(words, members)[1]
    return members


TOPIC_STEPS = 4


def _group(scores: np.ndarray, prior: np.ndarray | None) -> np.ndarray:
    """Give each row a class, with the offsets that explain most of the scores' variance.

    The offsets are sought from an even balance, and from each class as a large majority.
    """
    classes = np.eye(scores.shape[1])
    even = classes.mean(axis=0)
    starts = [even, *(0.25 * even + 0.75 * classes)] if prior is None else [prior]
    groupings = [classes[interpret(scores, start).posterior.argmax(axis=1)] for start in starts]
    return min(groupings, key=lambda members: _spread(scores, members))


def _spread(scores: np.ndarray, members: np.ndarray) -> float:
    return float(np.sqrt(np.mean((scores - members @ class_means(scores, members)) ** 2)))


def _separation(scores: np.ndarray, members: np.ndarray) -> float:
    """How far each class's score stands out among its members, in units of the spread."""
    means = class_means(scores, members)
    return float(np.mean(np.diag(means) - means.mean(axis=0))) / (_spread(scores, members) + TINY)


def _regroup(
    words: sparse.csr_array, members: np.ndarray, extra_counts: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """One step of EM for naive Bayes: the documents' scores, and their new shares in the groups.

    Each document is scored without its own words in the counts, or it would never move.
    """
    counts = words.T @ members + extra_counts
    totals = counts.sum(axis=0)
    lengths = np.diff(words.indptr)
    scores = np.empty(members.shape)
    terms = words.copy()
    for group, scale in enumerate(totals.mean() / (totals + 1e-6)):
        others = counts[:, group][words.indices] - words.data * members[:, group].repeat(lengths)
        terms.data = words.data * np.log(np.maximum(others, 0) * scale + SMOOTHING)
        scores[:, group] = terms.sum(axis=1)
    scores = standardize(scores / (words.sum(axis=1)[:, None] + TINY))
    return scores, softmax(SHARPNESS * scores + np.log(members.mean(axis=0) + 1e-3), axis=1)
