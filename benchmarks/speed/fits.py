"""The time and memory of whole fits, as the documents grow in number."""

import resource
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from corpus import domains, labels, zipf_rows
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from timing import seconds, show_table

from stiefel_da import AdaptationProblem, StiefelClassifier, StiefelProjection
from stiefel_da.datasets import load_amazon

TOPICS = 200


def amazon(folder: Path | None) -> None:
    """Whether the default fit ends below a truncated SVD, and how near a random start gets."""
    texts = load_amazon("books", folder).data + load_amazon("electronics", folder).data
    X = TfidfVectorizer(min_df=0.004, stop_words="english").fit_transform(texts)
    cost = AdaptationProblem(X[:2000], X[2000:], 100).cost
    projection = partial(StiefelProjection, random_state=0)
    models = {
        "random start": projection(init="random", max_iter=0),
        "the paper's settings": projection(init="random", batch_size=1, max_iter=1000),
        "TruncatedSVD": TruncatedSVD(100, random_state=0),
        'init="random"': projection(init="random"),
        "TruncatedSVD, exact": TruncatedSVD(100, algorithm="arpack", random_state=0),
        "default fit": projection(),
    }
    times, costs = {}, {}
    for name, model in models.items():
        options = {} if "SVD" in name else {"sample_domain": domains(4000)}
        times[name] = seconds(partial(model.fit, X, **options))
        costs[name] = cost(model.components_.T)
    gap = costs["random start"] - costs["default fit"]
    table = [
        {
            "model": name,
            "all-pairs cost": f"{value:.5f}",
            "gap closed": f"{(costs['random start'] - value) / gap:.1%}",
            "time / TruncatedSVD's": times[name] / times["TruncatedSVD"],
        }
        for name, value in costs.items()
    ]
    show_table(f"Books to electronics, {X.shape[1]:,} words", table)


def growth() -> None:
    words, table = 50_000, []
    unseen = zipf_rows(10_000, words, topics=TOPICS, seed=1)
    StiefelProjection(max_iter=1).fit(unseen[:200], sample_domain=domains(200))  # Loads kernels.
    for count in (20_000, 200_000):
        X = zipf_rows(count, words, topics=TOPICS)
        model, classifier = StiefelProjection(random_state=0), StiefelClassifier(random_state=0)
        fit = partial(model.fit, X, sample_domain=domains(count))
        table.append(
            {
                "documents": count,
                "fit, s": seconds(fit),
                "beyond the input, MB": _peak_bytes(fit) / 1e6,
                "unseen variance kept": f"{np.sum(model.transform(unseen) ** 2) / 10_000:.4f}",
                "classifier, s": seconds(
                    partial(classifier.fit, X, labels(count), sample_domain=domains(count))
                ),
            }
        )
    show_table(f"The default fit at {words:,} words", table)


def million() -> None:
    table = []
    for name in ("StiefelProjection", "TruncatedSVD"):
        # A process of its own, so that the peak memory is this fit's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            table.append(pool.submit(_fit_a_million, name).result())
    show_table("A million documents by a million words", table)


def _fit_a_million(name: str) -> dict[str, Any]:
    size = 1_000_000
    X, unseen = zipf_rows(size, size, topics=TOPICS), zipf_rows(10_000, size, topics=TOPICS, seed=1)
    if name == "TruncatedSVD":
        model, options = TruncatedSVD(100, random_state=0), {}
    else:
        model, options = StiefelProjection(random_state=0), {"sample_domain": domains(size)}
    return {
        "model": name,
        "seconds": seconds(partial(model.fit, X, **options)),
        "process peak, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "unseen variance kept": f"{np.sum(model.transform(unseen) ** 2) / 10_000:.4f}",
    }


def _peak_bytes(function: Callable[[], object]) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
