"""Tables 2, 3 and 6 to 9, and Office-Caltech: accuracy on the target."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .methods import Method, manifold_methods, references, rivals, skada_rivals
from .scoring import NEAREST, ORACLE, SOURCE, Predictions, tuned_accuracy
from .settings import Settings
from .study import Study
from .tables import Accuracies, Difference, write_table
from .tasks import Exam, Task

Lineup = Callable[[Task], list[Method]]
"""The methods to run on a task."""
Results = dict[str, list[list[Predictions]]]
"""By method, then by task, then by seed."""


def table_2(study: Study) -> None:
    """The 12 Amazon tasks."""
    _report(study, "table_2", single_source(study, study.exams.amazon, "Amazon"))


def table_3(study: Study) -> None:
    """The Reuters and Newsgroups tasks, and the rows that Reuters repeats."""
    _report(study, "table_3_reuters", single_source(study, study.exams.reuters, "Reuters"))
    _report(study, "table_3_newsgroups", single_source(study, study.exams.newsgroups, "Newsgroups"))
    _reuters_repeats(study)


def table_6(study: Study) -> None:
    """Three Amazon sources to one target."""
    exams, settings = study.exams.pooled_amazon, study.settings
    results = predict(study, exams, partial(_field, settings, settings.components), "Pooled")
    _report(study, "table_6", score(results, exams))


def table_7(study: Study) -> None:
    """As Table 6, with q chosen on a tenth of the target's labels, and scored on the rest."""
    exams, settings = study.exams.pooled_amazon, study.settings
    candidates = [
        predict(study, exams, partial(_field, settings, q), f"Pooled, q = {q}")
        for q in settings.swept_components
    ]

    def by_seed(rule: str, method: str, index: int) -> list[float]:
        by_q = [results[method][index] for results in candidates]
        answers = exams[index].answers
        return [tuned_accuracy(runs, rule, answers) for runs in zip(*by_q, strict=True)]

    values = {
        rule: {
            method: np.transpose([by_seed(rule, method, index) for index in range(len(exams))])
            for method in candidates[0]
        }
        for rule in (SOURCE, ORACLE)
    }
    names = [exam.task.name for exam in exams]
    _report(study, "table_7", Accuracies(names, values, rule_format="oracle q, {} SVM"))


def table_8(study: Study) -> None:
    """A sweep over q, on the tasks of Table 6."""
    settings = study.settings
    points = {f"q = {q}": (q, settings.variance_weight) for q in settings.swept_components}
    _sweep(study, "table_8", study.exams.pooled_amazon, points)


def table_9(study: Study) -> None:
    """A sweep over λ."""
    settings, q = study.settings, study.settings.components
    exams = [study.exams.reviews([a], b) for a, b in settings.small_tasks]
    points = {f"λ = {weight:g}": (q, weight) for weight in settings.swept_variance_weights}
    _sweep(study, "table_9", exams, points)


def office_caltech(study: Study) -> None:
    """The 12 pairs of image domains, with the nearest neighbour of published results too."""
    exams, settings = study.exams.office_caltech, study.settings
    results = predict(study, exams, partial(_field, settings, settings.image_components), "Images")
    accuracies = score(results, exams, rules=(SOURCE, ORACLE, NEAREST))
    for method in ("KMM", "StiefelClassifier"):  # Neither has a nearest neighbour of its own.
        del accuracies.values[NEAREST][method]
    _report(study, "office_caltech", accuracies)


def single_source(study: Study, exams: Sequence[Exam], title: str) -> Accuracies:
    return score(predict(study, exams, partial(_full_field, study.settings), title), exams)


def predict(study: Study, exams: Sequence[Exam], lineup: Lineup, title: str) -> Results:
    groups = [
        (method.name, method.jobs(exam.task, study.settings))
        for exam in exams
        for method in lineup(exam.task)
    ]
    finished = iter(study.run([job for _, jobs in groups for job in jobs], title))
    results: Results = {}
    for name, jobs in groups:
        results.setdefault(name, []).append([next(finished) for _ in jobs])
    return results


def score(
    results: Results,
    exams: Sequence[Exam],
    rules: Sequence[str] = (SOURCE, ORACLE),
    counted: Sequence[np.ndarray] | None = None,
) -> Accuracies:
    """Score on all target rows, or on those that `counted` marks for each task."""
    masks = counted or [np.ones(len(exam.answers), dtype=bool) for exam in exams]

    def by_seed(rule: str, runs: list[Predictions], exam: Exam, mask: np.ndarray) -> list[float]:
        right = [run.chosen(rule, exam.answers, mask) == exam.answers for run in runs]
        return 100 * np.mean(np.array(right)[:, mask], axis=1)

    values = {
        rule: {
            method: np.transpose(
                [by_seed(rule, *row) for row in zip(runs, exams, masks, strict=True)]
            )
            for method, runs in results.items()
        }
        for rule in rules
    }
    return Accuracies([exam.task.name for exam in exams], values)


def _field(settings: Settings, components: int, task: Task) -> list[Method]:
    ours = manifold_methods(task, settings, components, settings.variance_weight)
    return references(components) + rivals(task, components) + ours


def _full_field(settings: Settings, task: Task) -> list[Method]:
    return _field(settings, settings.components, task) + skada_rivals(settings.components)


def _report(study: Study, name: str, accuracies: Accuracies) -> None:
    accuracies.write_by_task(study.out / name)
    methods = list(accuracies.values[SOURCE])
    pairs = [
        (ours, other)
        for ours in ("StOpt (paper)", "StOpt (defaults)", "StiefelClassifier")
        for other in methods
        if other != ours
    ]
    accuracies.write_comparisons(study.out / f"{name}_differences", [*pairs, ("JDA", "TCA")])


def _sweep(
    study: Study, name: str, exams: list[Exam], points: dict[str, tuple[int, float]]
) -> None:
    """Mean accuracy over the tasks, at each named point (q, λ)."""

    def lineup(q: int, weight: float, task: Task) -> list[Method]:
        return references(q) + manifold_methods(task, study.settings, q, weight, grassmann=False)

    columns = [
        score(predict(study, exams, partial(lineup, *point), title), exams).values
        for title, point in points.items()
    ]
    values = {
        rule: {
            method: np.column_stack([column[rule][method].mean(axis=1) for column in columns])
            for method in by_method
        }
        for rule, by_method in columns[0].items()
    }
    Accuracies(list(points), values).write_by_setting(study.out / name)
    first, *_, last = points
    rows = [
        [
            method,
            *(Difference.between(columns[-1][r][method], columns[0][r][method]) for r in values),
        ]
        for method in values[SOURCE]
    ]
    write_table(study.out / f"{name}_differences", [f"({last}) - ({first})", *values], rows)


def _reuters_repeats(study: Study) -> None:
    """Count the target rows that repeat a source row, and score again without them."""
    exams, rows, fresh = study.exams.reuters, [], []
    for exam in exams:
        source, target = study.exams.corpus.reuters(exam.task.name)
        labels_of: dict[bytes, set[int]] = {}
        for row, label in zip(source.data.toarray(), source.labels, strict=True):
            labels_of.setdefault(row.tobytes(), set()).add(label)
        seen = [labels_of.get(row.tobytes(), set()) for row in target.data.toarray()]
        repeats = np.array([bool(labels) for labels in seen])
        contradicted = sum(
            bool(labels - {label}) for labels, label in zip(seen, target.labels, strict=True)
        )
        rows.append([exam.task.name, len(seen), repeats.sum(), contradicted])
        fresh.append(~repeats)
    header = ["task", "target rows", "repeat a source row", "with the other label"]
    write_table(study.out / "table_3_reuters_repeats", header, rows)
    results = predict(study, exams, partial(_full_field, study.settings), "Reuters")
    score(results, exams, counted=fresh).write_by_task(study.out / "table_3_reuters_no_repeats")
