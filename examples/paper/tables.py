"""Tables of results: CSV for programs, Markdown for people, and the rule for calling a tie."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .scoring import ORACLE, SOURCE


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def write_markdown(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    path.with_suffix(".md").write_text(text, encoding="utf-8")


def write_table(path: Path, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    write_csv(path, header, rows)
    write_markdown(path, header, rows)


def spread(by_seed: np.ndarray) -> float:
    """The standard deviation over seeds; 0 for a method that ran once."""
    return float(np.std(by_seed, ddof=1)) if len(by_seed) > 1 else 0.0


def with_spread(by_seed: np.ndarray, digits: int = 1) -> str:
    mean = f"{np.mean(by_seed):.{digits}f}"
    return f"{mean} ± {spread(by_seed):.{digits}f}" if len(by_seed) > 1 else mean


class Difference(NamedTuple):
    mean: float
    margin: float

    @classmethod
    def between(cls, first: np.ndarray, second: np.ndarray) -> "Difference":
        """Compare two arrays of shape (seeds, tasks).

        The margin is the larger of two spreads: twice the standard error of the difference over
        tasks, and the standard deviation of the difference of the means over seeds.
        """
        by_task = first.mean(axis=0) - second.mean(axis=0)
        over_tasks = 2 * spread(by_task) / np.sqrt(len(by_task))
        over_seeds = np.hypot(spread(first.mean(axis=1)), spread(second.mean(axis=1)))
        return cls(float(by_task.mean()), float(max(over_tasks, over_seeds)))

    @property
    def outcome(self) -> str:
        return "tie" if abs(self.mean) <= self.margin else "win" if self.mean > 0 else "loss"

    def __str__(self) -> str:
        return f"{self.mean:+.1f} ± {self.margin:.1f} {self.outcome}"


@dataclass(frozen=True)
class Accuracies:
    """Percentages by rule of choice and by method, each an array of shape (seeds, columns)."""

    columns: Sequence[str]
    values: dict[str, dict[str, np.ndarray]]
    rule_format: str = "{}"
    """How a rule is named in the output, where more than the SVM's setting was chosen."""

    def write_by_task(self, path: Path) -> None:
        """The CSV has every cell. The Markdown has tasks by the source rule, and all the means."""
        self._write_csv(path, "task")
        rows = [
            [
                method,
                *(f"{accuracy:.1f}" for accuracy in by_seed.mean(axis=0)),
                *(
                    with_spread(by_method[method].mean(axis=1)) if method in by_method else ""
                    for by_method in self.values.values()
                ),
            ]
            for method, by_seed in self.values[SOURCE].items()
        ]
        means = [f"mean, {self.rule_format.format(rule)}" for rule in self.values]
        write_markdown(path, ["", *self.columns, *means], rows)

    def write_by_setting(self, path: Path) -> None:
        self._write_csv(path, "setting")
        rows = [
            [method]
            + [
                with_spread(cell)
                for rule in (SOURCE, ORACLE)
                for cell in self.values[rule][method].T
            ]
            for method in self.values[SOURCE]
        ]
        header = [f"{column}, {rule}" for rule in (SOURCE, ORACLE) for column in self.columns]
        write_markdown(path, ["", *header], rows)

    def write_comparisons(self, path: Path, pairs: Iterable[tuple[str, str]]) -> None:
        rows = [
            [
                f"{first} - {second}",
                *(
                    Difference.between(self.values[rule][first], self.values[rule][second])
                    for rule in (SOURCE, ORACLE)
                ),
            ]
            for first, second in pairs
        ]
        write_table(path, ["difference", *map(self.rule_format.format, (SOURCE, ORACLE))], rows)

    def _write_csv(self, path: Path, column_title: str) -> None:
        rows = [
            [
                self.rule_format.format(rule),
                method,
                column,
                f"{cell.mean():.2f}",
                f"{spread(cell):.2f}",
                len(cell),
            ]
            for rule, by_method in self.values.items()
            for method, by_seed in by_method.items()
            for column, cell in zip(self.columns, by_seed.T, strict=True)
        ]
        write_csv(path, ["rule", "method", column_title, "accuracy", "spread", "seeds"], rows)
