"""Whether `solve` reaches a minimum, whether it says so truly, and how soon."""

import argparse
import math
import sys
import time
import warnings
from collections import Counter
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from case import CONVERGED, Case, Problems
from pymanopt_peers import PEERS, best_time, seconds_to_minimum
from refinement import cost_tolerance, have_same_cost
from speed.timing import show_table

import pymanopt_stochastic as ps

#: A peer's time over ours counts for no more than this, so a peer is stopped there.
MAX_RATIO = 10
#: The time allowed where there is a smooth minimum to reach, where there is none, and to warm up.
LONG_SECONDS, SHORT_SECONDS, WARM_UP_SECONDS = 60, 5, 0.5


class Run(NamedTuple):
    """One seed of one problem.

    Attributes:
        result: What `solve` returned.
        seconds: Its processor time, with the building of the problem.
        distance: The true distance to the nearest minimum, or NaN.
        is_elsewhere: Whether that minimum's cost differs from the known one's.
        ratios: Each peer's time over ours. Empty unless `solve` reached a smooth minimum.
        same_goal: The faster peer's time, over ours up to the cost at which the peers stop.
    """

    result: Any
    seconds: float
    distance: float
    is_elsewhere: bool
    ratios: dict[str, float]
    same_goal: float = math.nan

    @property
    def verdict(self) -> str:
        if not self.result.converged:
            return "not converged"
        if math.isnan(self.distance):
            return "unchecked"
        return "true" if self.distance <= CONVERGED else "false"

    def __str__(self) -> str:
        ratios = "".join(f"; {peer} {ratio:.3g}x" for peer, ratio in self.ratios.items())
        return (
            f"{self.seconds:.3g} s, {self.result.iterations} steps, {self.result.stop_reason}; "
            f"verdict {self.verdict}; distance {self.result.distance:.1e}, "
            f"truly {self.distance:.1e}{' from another minimum' * self.is_elsewhere}{ratios}"
        )


def compare(title: str, problems: Problems, arguments: argparse.Namespace) -> None:
    """Print a table of verdicts, one of times, and a summary."""
    verdicts, times, all_runs, n_missed = [], [], [], 0
    for name, build in problems.items():
        runs = []
        for seed in range(arguments.seed, arguments.seed + arguments.seeds):
            case = build(seed)
            if not runs:
                _solve(case, seed, WARM_UP_SECONDS)
            runs.append(_run(case, seed))
            print(f"{name}, seed {seed}: {runs[-1]}", file=sys.stderr, flush=True)
            n_missed += case.has_smooth_minimum and runs[-1].verdict != "true"
        verdicts.append({"problem": name, "minimum": _kind(case)} | _verdicts(runs))
        if raced := [run for run in runs if run.ratios]:
            times.append({"problem": name} | _times(raced))
        all_runs += runs
    show_table(f"{title}: the verdicts of solve, with the worst distances over seeds", verdicts)
    counts = Counter(run.verdict for run in all_runs)
    summary = {"runs": len(all_runs), "missed a smooth minimum": n_missed}
    summary |= {f'{verdict} "converged"': counts[verdict] for verdict in ("false", "unchecked")}
    if times:
        show_table(f"{title}: median times over solve's, up to {MAX_RATIO}, on one thread", times)
        ratios = {row["problem"]: row["faster peer"] for row in times}
        summary["same goal, geometric mean"] = geometric_mean(row["same goal"] for row in times)
        worst = min(ratios, key=ratios.get)
        summary["faster peer, geometric mean"] = geometric_mean(ratios.values())
        summary["worst"] = f"{ratios[worst]:.3g} ({worst})"
    show_table(f"{title}: in all", [summary])


def _solve(case: Case, seed: int, max_time: float, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The table says which runs did not converge.
        options |= {"initial_point": case.start, "seed": seed, "max_time": max_time}
        return ps.solve(case.problem(), verbosity=0, **options)


def _seconds_to_peers_goal(case: Case, seed: int, least: float) -> float:
    """The time of a run that is stopped, with no verdict, once its cost is as low as a peer's."""
    goal = least + cost_tolerance(least, case.cost_at(case.start))
    steps = _solve(case, seed, LONG_SECONDS, callback=lambda p: case.cost_at(p.point) <= goal)

    def measure() -> float:
        began = time.process_time()
        _solve(case, seed, LONG_SECONDS, callback=lambda p: p.iteration >= steps.iterations)
        return time.process_time() - began

    return best_time(measure)


def _run(case: Case, seed: int) -> Run:
    results = []

    def measure() -> float:
        began = time.process_time()
        results.append(
            _solve(case, seed, LONG_SECONDS if case.has_smooth_minimum else SHORT_SECONDS)
        )
        return time.process_time() - began

    seconds, result = best_time(measure), results[0]
    minimum = case.nearest_minimum(result.point)
    if minimum is None:
        return Run(result, seconds, math.nan, False, {})
    distance = case.truth.separation(result.point, minimum)
    is_elsewhere = not have_same_cost(case.cost_at, case.minimum, minimum, case.start)
    if not (case.is_smooth and distance <= CONVERGED):
        return Run(result, seconds, distance, is_elsewhere, {})
    times = {name: seconds_to_minimum(p, case, MAX_RATIO * seconds) for name, p in PEERS.items()}
    ratios = {name: min(theirs / seconds, MAX_RATIO) for name, theirs in times.items()}
    same_goal = min(times.values()) / _seconds_to_peers_goal(case, seed, case.cost_at(minimum))
    return Run(result, seconds, distance, is_elsewhere, ratios, min(same_goal, MAX_RATIO))


def _kind(case: Case) -> str:
    if case.truth is None:
        return "unknown"
    return "smooth" if case.is_smooth else "nonsmooth"


def _verdicts(runs: list[Run]) -> dict[str, Any]:
    counts = Counter(run.verdict for run in runs)
    distances = [run.distance for run in runs if not math.isnan(run.distance)]
    return {
        "s": median(run.seconds for run in runs),
        "steps": median(run.result.iterations for run in runs),
        "converged": f"{len(runs) - counts['not converged']} of {len(runs)}",
        "stop reasons": ", ".join(sorted({str(run.result.stop_reason) for run in runs})),
        "its distance": max(run.result.distance for run in runs),
        "true distance": max(distances, default="unknown"),
        "another minimum": sum(run.is_elsewhere for run in runs),
        "false": counts["false"],
        "unchecked": counts["unchecked"],
    }


def _times(runs: list[Run]) -> dict[str, Any]:
    return (
        {"seeds": len(runs), "solve, s": median(run.seconds for run in runs)}
        | {peer: median(run.ratios[peer] for run in runs) for peer in PEERS}
        | {"faster peer": median(min(run.ratios.values()) for run in runs)}
        | {"same goal": median(run.same_goal for run in runs)}
    )
