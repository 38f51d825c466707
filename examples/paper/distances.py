"""Table 5: how far apart the domains are, and whether that foretells the gain from adapting."""

import numpy as np
from scipy.stats import spearmanr

from stiefel_da import mmd

from .accuracy import single_source
from .scoring import SOURCE
from .study import Job, Study
from .tables import write_table
from .tasks import Task

_METHODS = ("StOpt (paper)", "StOpt (defaults)", "StiefelClassifier")


def table_5(study: Study) -> None:
    """The MMD between Amazon domains, beside the accuracy from each source."""
    exams = study.exams.amazon
    distances = study.run([Job(squared_mmd, exam.task) for exam in exams], "MMD")
    accuracy = single_source(study, exams, "Amazon").values[SOURCE]
    rows = [
        [
            *reversed(exam.task.name.split("→")),
            f"{1000 * distances[index]:.1f}",
            *(f"{accuracy[name][:, index].mean():.1f}" for name in ("no adaptation", *_METHODS)),
        ]
        for index, exam in enumerate(exams)
    ]
    rows.sort(key=lambda row: (row[0], float(row[2])))
    header = ["target", "source", "1000 MMD²", "no adaptation", *_METHODS]
    write_table(study.out / "table_5", header, rows)


def distance_and_gain(study: Study) -> None:
    """The rank correlation between a task's MMD and a method's gain over no adaptation."""
    groups = {
        "Amazon": study.exams.amazon,
        "all text tasks": study.exams.amazon + study.exams.reuters + study.exams.newsgroups,
    }
    rows = []
    for title, exams in groups.items():
        distances = study.run([Job(squared_mmd, exam.task) for exam in exams], "MMD")
        accuracy = single_source(study, exams, title).values[SOURCE]
        for method in _METHODS:
            gains = accuracy[method].mean(axis=0) - accuracy["no adaptation"][0]
            correlation, p_value = spearmanr(distances, gains) if np.ptp(gains) else (np.nan,) * 2
            rows.append([title, method, len(exams), f"{correlation:+.2f}", f"{p_value:.3f}"])
    header = ["tasks", "method", "count", "rank correlation", "p"]
    write_table(study.out / "distance_and_gain", header, rows)


def squared_mmd(task: Task) -> float:
    return mmd(task.source, task.target)
