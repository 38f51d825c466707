"""Measure the classifier beside plain logistic regression, and print Markdown tables.

    python benchmarks/classifier DATA [PART ...]

DATA is a folder that `stiefel_da.datasets` reads, with the further files of docs/results/
classifier.md in `shifts/`. Fits are cached in results/classifier. No model is scored on a target
label that it learned from.
"""

import argparse
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import many_classes
import numpy as np
from ablations import WITHOUT_LABELS
from flips import flips
from matplotlib.figure import Figure
from prepared import plain_regression
from runs import order, run, scores, truth
from tasks import HALVES, HELD_OUT, TUNING
from threadpoolctl import threadpool_limits

SIX = list(TUNING["Six shifts"])
DRAWS = range(5)
NO_ROWS = np.arange(0)
PLOT = Path("results/classifier/labels.svg")


def show(*cells: Any) -> None:
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.1f}" for c in cells), "|", flush=True)


def table(title: str, header: str, rows: Iterable[list[Any]], *, mean: bool = True) -> None:
    print(f"\n{title}\n\n| {header} |\n|" + "---|" * len(header.split("|")))
    shown = []
    for row in rows:
        show(*row)
        shown.append(row[1:])
    if mean:
        columns = zip(*shown, strict=True)
        show("Mean", *("" if isinstance(cells[0], str) else np.mean(cells) for cells in columns))


def paired(plain: np.ndarray, ours: np.ndarray) -> list[float]:
    return np.column_stack([plain, ours]).ravel().tolist()


def unlabelled(data: Path) -> None:
    """Every task with no target label."""

    def row(name: str) -> list[Any]:
        labels, fit = truth(name, data), run(name, data)
        plain = scores(plain_regression(name, data, NO_ROWS), labels)
        is_absent = ~np.isin(fit.proba.argmax(axis=1), labels)
        confident = 100 * np.mean(is_absent & (fit.proba.max(axis=1) > 0.9))
        return [name, *paired(plain, scores(fit.proba, labels)), confident, fit.strategy]

    header = "Task | Plain | Ours | Macro-F1, plain | Ours | ECE, plain | Ours"
    for half, kinds in HALVES.items():
        for kind, names in kinds.items():
            table(
                f"{kind}, {half}", f"{header} | Sure of an absent class | Strategy", map(row, names)
            )


def given(data: Path) -> None:
    """The Amazon tasks and the skewed reviews, told the target's true balance."""

    def row(name: str) -> list[Any]:
        fits = run(name, data), run(name, data, given=True)
        return [name, *paired(*(scores(fit.proba, truth(name, data)) for fit in fits))]

    header = "Task | Guessed | Given | Macro-F1, guessed | Given | ECE, guessed | Given"
    for half, kinds in HALVES.items():
        table(f"Amazon, {half}", header, map(row, kinds["Amazon"]))
        skewed = [name for name in kinds["Other reviews"] if "%" in name]
        table(f"Skewed reviews, {half}", header, map(row, skewed))


def with_labels(name: str, data: Path, count: int, seed: int, spared: int) -> list[Any]:
    """Both models' scores on all but the first `spared` rows, and the fit."""
    rows, labels = order(name, data, seed), truth(name, data)
    fit, rest = run(name, data, count, seed), rows[spared:]
    both = plain_regression(name, data, rows[:count]), fit.proba
    return [paired(*(scores(proba[rest], labels[rest]) for proba in both)), fit]


def labelled(data: Path) -> None:
    """Five draws of 100 labels. The model's own score and verdict are checked on the other rows."""

    def draw(name: str, seed: int) -> list[float]:
        values, fit = with_labels(name, data, 100, seed, 100)
        rest = truth(name, data)[order(name, data, seed)[100:]]
        constant, (plain, ours, plain_f1, our_f1, *_) = (
            100 * np.bincount(rest).max() / len(rest),
            values,
        )
        low, high = fit.own_score.adapted_score.interval
        helped = fit.own_score.verdict == "adapting helped"
        loses = ours < max(plain, constant) or our_f1 < plain_f1
        counts = low <= ours / 100 <= high, helped, loses, helped and loses
        return [constant, *values, *(len(DRAWS) * count for count in counts)]

    def row(name: str) -> list[Any]:
        return [name, *np.mean([draw(name, seed) for seed in DRAWS], axis=0)]

    header = (
        "Task | Commonest class | Plain | Ours | Macro-F1, plain | Ours | ECE, plain | Ours "
        "| Fits whose interval held | That say helped | That lose to a rival | Both"
    )
    for kind in "Six shifts", "Software":
        table(f"{kind}, tuning", header, map(row, TUNING[kind]))
    for kind, names in HELD_OUT.items():
        table(f"{kind}, held-out", header, map(row, names))
    table("All held-out tasks", header, (row(n) for names in HELD_OUT.values() for n in names))


def curve(data: Path) -> None:
    """Accuracy against the number of labels, always scored on the same rows."""

    def row(count: int) -> list[Any]:
        draws = [with_labels(name, data, count, seed, 500)[0] for seed, name in enumerate(SIX)]
        return [str(count), *np.mean(draws, axis=0)]

    counts = [0, 10, 30, 100, 200, 500]
    rows = list(map(row, counts))
    header = "Labels | Plain | Ours | Macro-F1, plain | Ours | ECE, plain | Ours"
    table("Six shifts", header, rows, mean=False)
    figure = Figure(figsize=(8, 3), layout="constrained")
    values = np.array([row[1:] for row in rows]).reshape(len(counts), -1, 2)
    for index, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        axes.plot(counts, values[:, index], "o-", label=["Plain regression", "Ours"])
        axes.set(xlabel="Target labels", title=["Accuracy", "Macro-F1"][index])
        axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(PLOT, metadata={"Date": None})
    print(f"\nThe plot is in {PLOT}.")


def ablation(data: Path, only: list[str] | None = None) -> None:
    """The change in accuracy without each stage, on the tasks whose strategy uses it."""

    def row(stage: str) -> list[Any]:
        cells = []
        for kinds in HALVES.values():
            changes = [
                scores(run(name, data, without=stage).proba, truth(name, data))[0]
                - scores(run(name, data).proba, truth(name, data))[0]
                for kind, names in kinds.items()
                if not only or kind in only
                for name in names
                if run(name, data).strategy in WITHOUT_LABELS[stage].affects
            ]
            cells += [
                str(len(changes)),
                *([np.mean(changes), min(changes)] if changes else ["", ""]),
            ]
        return [stage, *cells]

    header = "Without | Tuning tasks | Mean | Worst | Held-out tasks | Mean | Worst"
    table("Ablation", header, map(row, WITHOUT_LABELS), mean=False)


def main() -> None:
    parts = unlabelled, given, labelled, curve, ablation, flips
    parts += many_classes.banking, many_classes.memory
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    parser.add_argument("--kinds", nargs="+", choices=TUNING, help="limit the ablation to these")
    arguments = parser.parse_args()
    by_name["ablation"] = partial(ablation, only=arguments.kinds)
    if unknown := set(arguments.parts) - set(by_name):
        parser.error(f"no such part: {', '.join(sorted(unknown))}. Try {', '.join(by_name)}.")
    with threadpool_limits(1):
        for name in arguments.parts or by_name:
            by_name[name](arguments.data)


if __name__ == "__main__":
    main()
