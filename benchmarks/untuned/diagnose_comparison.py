"""The distance that `diagnose` reports over the true one, at points near a smooth minimum."""

import argparse
import sys
from typing import Any

import adaptive_runs
import numpy as np
from case import Case, Problems
from pymanopt.manifolds import Euclidean, Product
from refinement import random_direction
from speed.timing import show_table

import pymanopt_stochastic as ps

#: How far the minimum is moved, in the units of the true distance.
MOVES = 1e-5, 1e-3, 0.08
#: A point counts between these true distances. The references cannot judge one any nearer.
NEAREST, FARTHEST = 1e-9, 0.1
TOLERATED_RATIO = 2


def compare(title: str, problems: Problems, arguments: argparse.Namespace) -> None:
    """Print the range of the ratios over seeds, for each problem and kind of point."""
    rows = []
    for name, build in problems.items():
        ratios: dict[str, list[float]] = {}
        for seed in range(arguments.seed, arguments.seed + arguments.seeds):
            case = build(seed)
            if not case.has_smooth_minimum:
                break
            for kind, ratio in _ratios(case, seed).items():
                ratios.setdefault(kind, []).append(ratio)
                print(f"{name}, seed {seed}, {kind}: {ratio:.3g}", file=sys.stderr, flush=True)
        if pooled := [ratio for values in ratios.values() for ratio in values]:
            n_within = sum(1 / TOLERATED_RATIO <= ratio <= TOLERATED_RATIO for ratio in pooled)
            rows.append(
                {"problem": name, "points": len(pooled), "outside": len(pooled) - n_within}
                | {kind: f"{np.min(v):.3g} to {np.max(v):.3g}" for kind, v in ratios.items()}
            )
    totals = {column: sum(row[column] for row in rows) for column in ("points", "outside")}
    show_table(
        f"{title}: diagnose's distance over the true one, "
        f"and how many are outside a factor of {TOLERATED_RATIO}",
        [*rows, {"problem": "all"} | totals],
    )


def _ratios(case: Case, seed: int) -> dict[str, float]:
    points = {}
    for index, length in enumerate(MOVES):
        moved = _moved(case, length, seed * len(MOVES) + index)
        points[f"moved by {length:g}"] = moved, case.truth.separation(moved, case.minimum)
    end = adaptive_runs.stochastic_end(case, case.problem(), seed, ps.AdaptiveSGD)
    points["after AdaptiveSGD"] = end, case.distance(end)
    return {
        kind: ps.diagnose(case.problem(), point).distance / distance
        for kind, (point, distance) in points.items()
        if NEAREST < distance < FARTHEST
    }


def _moved(case: Case, length: float, seed: int) -> Any:
    """The minimum, moved in a random direction by a true distance of about `length`."""
    manifold, minimum = case.manifold, case.minimum
    direction = random_direction(manifold, minimum, seed)
    if isinstance(manifold, Product):
        for index, factor in enumerate(manifold.manifolds):
            if isinstance(factor, Euclidean):  # Its distance is relative to its size.
                direction[index] *= np.linalg.norm(minimum[index])
    step = length
    for _ in range(3):
        step *= length / case.truth.separation(
            manifold.retraction(minimum, step * direction), minimum
        )
    return manifold.retraction(minimum, step * direction)
