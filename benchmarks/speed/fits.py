"""The time and memory of whole fits, as the documents grow in number."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from corpus import TOPICS, domains, reviews, zipf_rows
from sklearn.decomposition import TruncatedSVD
from timing import at_best_thread_count, peak_bytes, seconds, show_table

from pymanopt_stochastic import diagnose, solve
from stiefel_da import AdaptationProblem, StiefelProjection


def amazon(folder: Path | None) -> None:
    """Whether the default fit ends below a truncated SVD, and how near a random start gets."""
    for bigrams in (False, True):
        _compare_fits(reviews(folder, bigrams=bigrams))


def _compare_fits(X: Any) -> None:
    cost = AdaptationProblem(X[:2000], X[2000:], 100).cost
    projection = partial(StiefelProjection, random_state=0)
    paper = {"init": "random", "step_size": "robbins-monro", "batch_size": 1, "max_iter": 1000}
    models = {
        "random start": projection(init="random", max_iter=0),
        "the paper's settings": projection(**paper),
        "TruncatedSVD": TruncatedSVD(100, random_state=0),
        'init="random"': projection(init="random"),
        "TruncatedSVD, exact": TruncatedSVD(100, algorithm="arpack", random_state=0),
        "default fit": projection(),
    }
    times, costs = {}, {}
    for name, model in models.items():
        options = {} if "SVD" in name else {"sample_domain": domains(4000)}
        fit = partial(model.fit, X, **options)
        is_raced = name in ("TruncatedSVD", "default fit")
        times[name] = at_best_thread_count(fit) if is_raced else seconds(fit)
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


def exact(folder: Path | None) -> None:
    """The paper's cost, solved from a random start, beside the default fit and a verdict on it."""
    X, table = reviews(folder, bigrams=False), []
    problem, model = AdaptationProblem(X[:2000], X[2000:], 100), StiefelProjection(random_state=0)
    fit_seconds = at_best_thread_count(partial(model.fit, X, sample_domain=domains(4000)))
    result = solve(problem, seed=0, verbosity=0)
    for name, point, time, verdict in (
        ("solve", result.point, result.time, result.stopping_criterion),
        ("default fit", model.components_.T, fit_seconds, diagnose(problem, model.components_.T)),
    ):
        table.append(
            {"model": name, "all-pairs cost": f"{problem.cost(point):.7f}", "s": time}
            | {"verdict": str(verdict)}
        )
    show_table(f"Books to electronics, {X.shape[1]:,} words", table)


def million() -> None:
    count = 1_000_000
    X, unseen = (zipf_rows(n, count, topics=TOPICS, seed=s) for s, n in enumerate([count, 10_000]))
    StiefelProjection(2, max_iter=1).fit(unseen[:200], sample_domain=domains(200))  # Loads kernels.
    model = StiefelProjection(random_state=0)
    fit = partial(model.fit, X, sample_domain=domains(count))
    row = {"fit, s": seconds(fit), "input, MB": (X.data.nbytes + X.indices.nbytes) / 1e6}
    row["beyond the input, MB"] = peak_bytes(fit) / 1e6
    kept = f"{np.sum(model.transform(unseen) ** 2) / 10_000:.4f}"
    show_table("A million documents by a million words", [row | {"unseen variance kept": kept}])
