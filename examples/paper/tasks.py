"""From raw data to the matrices that every method is given."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from stiefel_da.datasets import Domain

from .corpora import Benchmarks, Generated
from .settings import Settings


@dataclass(frozen=True)
class Task:
    """All that a method may see: source rows, then target rows, whose `y` is -1."""

    name: str
    X: Any
    y: np.ndarray
    sample_domain: np.ndarray

    @property
    def n_source(self) -> int:
        return int(np.sum(self.sample_domain >= 0))

    @property
    def n_source_domains(self) -> int:
        return int(self.sample_domain.max()) + 1

    @property
    def source(self) -> Any:
        return self.X[: self.n_source]

    @property
    def target(self) -> Any:
        return self.X[self.n_source :]

    @cached_property
    def fingerprint(self) -> str:
        rows = sparse.csr_matrix(self.X)
        parts = (rows.data, rows.indices, self.y, self.sample_domain)
        return hashlib.sha256(np.concatenate(parts).astype(np.float32).tobytes()).hexdigest()


@dataclass(frozen=True)
class Exam:
    """A task and its answers, which are read only when tables are written."""

    task: Task
    answers: np.ndarray


class Exams:
    """The benchmarks' tasks, each built when it is first asked for."""

    def __init__(self, corpus: Benchmarks | Generated, settings: Settings) -> None:
        self.corpus = corpus
        self.settings = settings

    @cached_property
    def amazon(self) -> list[Exam]:
        pairs = permutations(self.corpus.review_domains, 2)
        return [self.reviews([source], target) for source, target in pairs]

    @cached_property
    def pooled_amazon(self) -> list[Exam]:
        """Each domain as the target of all the others."""
        domains, cap = self.corpus.review_domains, self.settings.reviews_per_pooled_source
        return [
            self.reviews([name for name in domains if name != target], target, cap)
            for target in domains
        ]

    @cached_property
    def newsgroups(self) -> list[Exam]:
        return [
            self._from_texts(
                name, [_head(side, self.settings.posts) for side in self.corpus.newsgroups(name)]
            )
            for name in self.corpus.newsgroups_tasks
        ]

    @cached_property
    def reuters(self) -> list[Exam]:
        exams = []
        for name in self.corpus.reuters_tasks:
            domains = self.corpus.reuters(name)
            rows = sparse.vstack([domain.data for domain in domains], format="csr")
            kept = _commonest(rows, self.settings.words)
            exams.append(_exam(name, normalize(rows[:, kept]), domains))
        return exams

    @cached_property
    def office_caltech(self) -> list[Exam]:
        images = {name: self.corpus.images(name) for name in self.corpus.image_domains}
        return [
            _exam(f"{a}→{b}", np.vstack([images[a].data, images[b].data]), [images[a], images[b]])
            for a, b in permutations(images, 2)
        ]

    def reviews(
        self, sources: Sequence[str], target: str, per_source: int = 0, in_target: int = 0
    ) -> Exam:
        """Adapt some Amazon domains to another, with the usual number of reviews unless told."""
        usual = self.settings.reviews
        domains = [_head(self.corpus.reviews(name), per_source or usual) for name in sources]
        domains.append(_head(self.corpus.reviews(target), in_target or usual))
        return self._from_texts(f"{sources[0] if len(sources) == 1 else 'rest'}→{target}", domains)

    def _from_texts(self, name: str, domains: Sequence[Domain]) -> Exam:
        texts = [text for domain in domains for text in domain.data]
        rows = TfidfVectorizer(stop_words="english", sublinear_tf=True, norm=None).fit_transform(
            texts
        )
        kept = _commonest(rows, self.settings.words)
        return _exam(name, normalize(rows[:, kept]), domains)


def _commonest(rows: Any, count: int) -> np.ndarray:
    """The columns that occur in the most rows."""
    return np.sort(np.argsort(-rows.getnnz(axis=0), kind="stable")[:count])


def _head(domain: Domain, count: int) -> Domain:
    return Domain(domain.data[:count], domain.labels[:count])


def _exam(name: str, rows: Any, domains: Sequence[Domain]) -> Exam:
    """The last of `domains` is the target."""
    sizes = [len(domain.labels) for domain in domains]
    sample_domain = np.repeat([*range(len(domains) - 1), -1], sizes)
    labels = np.unique(np.concatenate([domain.labels for domain in domains]), return_inverse=True)[
        1
    ]
    is_target = sample_domain < 0
    task = Task(name, rows, np.where(is_target, -1, labels), sample_domain)
    return Exam(task, labels[is_target])
