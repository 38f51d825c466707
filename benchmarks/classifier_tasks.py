"""The tasks of benchmarks/classifier.py. A star marks those that the defaults were tuned on."""

from collections.abc import Iterator
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from stiefel_da import datasets
from stiefel_da.datasets import Domain

TUNED_ON = {
    "books to electronics",
    "books to kitchen",
    "dvd to books",
    "electronics to dvd",
    "electronics to kitchen",
    "kitchen to dvd",
    "comp_vs_sci",
    "rec_vs_talk",
    "sci_vs_talk",
}
#: The other Amazon pairs, and the other Newsgroups tasks.
PAIRS = [p for p in permutations(datasets.AMAZON_DOMAINS, 2) if " to ".join(p) not in TUNED_ON]
TOPICS = [task for task in datasets.NEWSGROUPS_TASKS if task not in TUNED_ON]

amazon, newsgroups = cache(datasets.load_amazon), cache(datasets.load_newsgroups)


class Split(NamedTuple):
    """The source's rows and then the target's, with the classes of each as 0, 1, ..."""

    name: str
    X: Any
    known: np.ndarray
    truth: np.ndarray

    @property
    def y(self) -> np.ndarray:
        return np.concatenate([self.known, np.full(len(self.truth), -1)])

    @property
    def domains(self) -> np.ndarray:
        return np.repeat([0, -1], [len(self.known), len(self.truth)])

    @property
    def target(self) -> Any:
        return self.X[len(self.known) :]


def labelled(name: str, X: Any, source: Domain, target: Domain) -> Split:
    classes, known = np.unique(source.labels, return_inverse=True)
    tuned = name in TUNED_ON or name.startswith(("Reuters", "images", "four classes"))
    return Split(name + " *" * tuned, X, known, classes.searchsorted(target.labels))


def texts(name: str, source: Domain, target: Domain, *, bigrams: bool = False) -> Split:
    vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=3, ngram_range=(1, 1 + bigrams))
    return labelled(name, vectorizer.fit_transform([*source.data, *target.data]), source, target)


def take(domain: Domain, rows: Any) -> Domain:
    return Domain([domain.data[row] for row in rows], domain.labels[rows])


def skewed(domain: Domain, common: int, percent: int) -> Domain:
    """All of one class, and so few of the others that it is ``percent`` of the domain."""
    is_common = domain.labels == np.unique(domain.labels)[common]
    allowed = round(is_common.sum() * (100 - percent) / percent)
    return take(domain, np.flatnonzero(is_common | (np.cumsum(~is_common) <= allowed)))


def titles(domain: Domain) -> Domain:
    return Domain([text.partition("\n")[0] for text in domain.data], domain.labels)


def halves(domain: Domain) -> tuple[Domain, Domain]:
    first, second = np.array_split(np.arange(len(domain.labels)), 2)
    return take(domain, first), take(domain, second)


def joined(first: Domain, second: Domain) -> Domain:
    both = Domain([*first.data, *second.data], np.concatenate([first.labels, second.labels]))
    return take(both, np.random.default_rng(0).permutation(len(both.labels)))


def main_tasks(data: Path) -> list[Iterator[Split]]:
    return [
        (
            texts(f"{a} to {b}", amazon(a, data), amazon(b, data), bigrams=True)
            for a, b in permutations(datasets.AMAZON_DOMAINS, 2)
        ),
        (texts(task, *newsgroups(task, data)) for task in datasets.NEWSGROUPS_TASKS),
    ]


def hard_tasks(data: Path) -> list[Iterator[Split]]:
    return [_skewed_tasks(data), _awkward_tasks(data), _other_data(data)]


def _four_classes(data: Path, first: str, second: str) -> tuple[Domain, Domain]:
    source, target = map(joined, newsgroups(first, data), newsgroups(second, data))
    return source, target


def _skewed_tasks(data: Path) -> Iterator[Split]:
    for index, (a, b) in enumerate(PAIRS):
        for common, name in enumerate(["negative", "positive"]):
            percent = (80, 85, 90)[(index + common) % 3]
            target = skewed(amazon(b, data), common, percent)
            yield texts(f"{a} to {b}, {percent}% {name}", amazon(a, data), target, bigrams=True)
    for task in TOPICS:
        source, target = newsgroups(task, data)
        for common, name in enumerate(task.split("_vs_")):
            yield texts(f"{task}, 85% {name}", source, skewed(target, common, 85))
    source, target = _four_classes(data, "comp_vs_talk", "rec_vs_sci")
    yield texts("four classes, 80% rec", source, skewed(target, 1, 80))


def _awkward_tasks(data: Path) -> Iterator[Split]:
    for a, b in PAIRS:
        source, target = amazon(a, data), amazon(b, data)
        yield texts(f"{a} to {b}, titles", titles(source), titles(target), bigrams=True)
    for a, b in PAIRS[::2]:
        source, target = take(amazon(a, data), range(200)), amazon(b, data)
        yield texts(f"{a} to {b}, 200 labels", source, target, bigrams=True)
    for task in TOPICS[:2]:
        source, target = newsgroups(task, data)
        yield texts(f"{task}, 200 labels", take(source, range(200)), target)
        yield texts(f"{task}, one domain", *halves(source))
    for name in "dvd", "electronics":
        yield texts(f"{name}, one domain", *halves(amazon(name, data)), bigrams=True)
    yield texts("four classes", *_four_classes(data, "comp_vs_talk", "rec_vs_sci"))


def _other_data(data: Path) -> Iterator[Split]:
    for task in datasets.REUTERS_TASKS:
        source, target = datasets.load_reuters(task, data)
        X = normalize(sparse.vstack([source.data, target.data], format="csr"))
        yield labelled(f"Reuters {task}", X, source, target)
    names = datasets.OFFICE_CALTECH_DOMAINS
    for a, b in zip(names, np.roll(names, -1), strict=True):
        source, target = (datasets.load_office_caltech(name, data) for name in (a, b))
        yield labelled(f"images, {a} to {b}", np.vstack([source.data, target.data]), source, target)
