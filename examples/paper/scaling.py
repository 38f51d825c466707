"""Section 4.4: the time of a fit as documents are added, against TCA."""

import time
from typing import Any

import joblib
import numpy as np
from matplotlib.figure import Figure
from sklearn.base import clone

from stiefel_da.baselines import TCA

from .methods import manifold_methods
from .study import Job, Study
from .tables import write_table
from .tasks import Task


def scaling(study: Study) -> None:
    """Seconds to fit, on rows drawn with replacement from books and electronics."""
    settings, task = study.settings, study.exams.reviews(["books"], "electronics").task
    q, sizes = settings.components, settings.scaling_sizes
    estimators = {
        method.name: method.estimator.set_params(random_state=0)
        for method in manifold_methods(task, settings, q, settings.variance_weight)
        if method.name.startswith("StOpt")
    } | {"TCA, Gaussian kernel": TCA(q, kernel="rbf"), "TCA, linear kernel": TCA(q)}
    jobs = [
        Job(seconds_to_fit, task, (each, size)) for each in estimators.values() for size in sizes
    ]
    # One at a time and on this machine, so that the timings can be compared.
    with joblib.parallel_config(backend="sequential"):
        seconds = np.reshape(study.run(jobs, "Scaling"), (len(estimators), -1))

    rows = [
        [name, *("refuses" if np.isnan(value) else f"{value:.2f}" for value in values)]
        for name, values in zip(estimators, seconds, strict=True)
    ]
    write_table(study.out / "scaling", ["documents", *(f"{size:,}" for size in sizes)], rows)
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, values in zip(estimators, seconds, strict=True):
        axes.loglog(sizes, values, "o-", label=name)
    axes.set(xlabel="documents", ylabel="seconds to fit")
    axes.legend(frameon=False)
    figure.savefig(study.out / "scaling.png", dpi=110)


def seconds_to_fit(task: Task, estimator: Any, size: int) -> float:
    """NaN if the estimator refuses for want of memory."""
    rows = np.random.default_rng(0).integers(len(task.y), size=size)
    X, sample_domain = task.X[rows], task.sample_domain[rows]
    start = time.perf_counter()
    try:
        clone(estimator).fit(X, sample_domain=sample_domain)
    except ValueError as error:
        if "max_gib" not in str(error):
            raise
        return np.nan
    return time.perf_counter() - start
