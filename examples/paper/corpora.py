"""The raw data: the public benchmarks, or small generated stand-ins with the same interface."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from stiefel_da import datasets
from stiefel_da.datasets import Domain, Task


@dataclass(frozen=True)
class Benchmarks:
    folder: Path

    review_domains = datasets.AMAZON_DOMAINS
    newsgroups_tasks = datasets.NEWSGROUPS_TASKS
    reuters_tasks = datasets.REUTERS_TASKS
    image_domains = datasets.OFFICE_CALTECH_DOMAINS

    def reviews(self, domain: str) -> Domain:
        # The CSV files and the archive differ in order. Order by checksum, so that they agree.
        texts, labels = datasets.load_amazon(domain, self.folder)
        order = np.argsort([zlib.crc32(text.encode()) for text in texts], kind="stable")
        return Domain([texts[index] for index in order], labels[order])

    def newsgroups(self, task: str) -> Task:
        return datasets.load_newsgroups(task, self.folder)

    def reuters(self, task: str) -> Task:
        return datasets.load_reuters(task, self.folder)

    def images(self, domain: str) -> Domain:
        return datasets.load_office_caltech(domain, self.folder)


class Generated:
    """Texts that mix words of their class, words of their domain and words common to all."""

    review_domains = ("books", "electronics", "kitchen")
    newsgroups_tasks = ("up_vs_down",)
    reuters_tasks = ("left_vs_right",)
    image_domains = ("near", "far")

    _CLASS_WORDS = (
        "boring broken poor useless waste awful",
        "interesting professional perfect useful excellent great",
    )
    _COMMON_WORDS = "author display time price week people"

    def reviews(self, domain: str) -> Domain:
        rng = np.random.default_rng(zlib.crc32(domain.encode()))
        neutral = self._COMMON_WORDS.split() + [f"{domain}{number}" for number in range(6)]
        labels = np.arange(40) % 2
        texts = [
            " ".join([*rng.choice(self._CLASS_WORDS[label].split(), 4), *rng.choice(neutral, 8)])
            for label in labels
        ]
        return Domain(texts, labels)

    def newsgroups(self, task: str) -> Task:
        return Task(*(self.reviews(side) for side in task.split("_vs_")))

    def reuters(self, task: str) -> Task:
        source, target = self.newsgroups(task)
        target.data[:4] = source.data[1:5]  # As in Reuters: repeats, with the other label.
        vectorizer = CountVectorizer().fit(source.data + target.data)
        return Task(*(Domain(vectorizer.transform(texts), y) for texts, y in (source, target)))

    def images(self, domain: str) -> Domain:
        rng = np.random.default_rng(zlib.crc32(domain.encode()))
        labels = np.arange(45) % 3
        return Domain(4 * np.eye(12)[labels] + rng.normal(rng.random(12) / 2, 1, (45, 12)), labels)
