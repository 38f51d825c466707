"""`solve` with penalties and constraints, at its defaults: its verdicts, and its time beside ManPG.

    python benchmarks/terms [NAME or GROUP ...] [--seeds N]

The groups are tuned-on and kept-aside. A verdict is false if an independent method, started beside
the answer, ends lower. ManPG has the same start, and is stopped for free once its cost is within
1e-10 of the start's gap from where it will end, which is about five digits of the point.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import pymanopt_stochastic as ps

sys.path.append(str(Path(__file__).parents[1]))
from cases import Case, kept_aside, tuned_on  # noqa: E402
from manpg import manpg  # noqa: E402
from speed.timing import show_table  # noqa: E402

#: ManPG's time over ours counts for no more than this.
MAX_RATIO = 10
#: A run that takes longer counts as not converged.
SECONDS = 10


def peer(case: Case, start: np.ndarray, limit: float) -> tuple[float, float]:
    """Its seconds and its last cost. Whatever it would gain well after the limit is ignored."""
    course, began = [], time.process_time()
    for _, cost, length in manpg(*case.race, start):
        course.append((time.process_time() - began, cost))
        if course[-1][0] > 1.5 * limit or length < 1e-10:
            break
    smooth, weight, _ = case.race
    goal = cost + 1e-10 * (smooth(start)[0] + weight * np.abs(start).sum() - cost)
    return next(seconds for seconds, reached in course if reached <= goal), cost


def run(case: Case, seed: int) -> dict[str, Any]:
    np.random.seed(seed)
    start, began = case.arguments["problem"].random_point(), time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The table says which runs did not converge.
        result = ps.solve(
            **case.arguments, initial_point=start, seed=seed, verbosity=0, max_time=SECONDS
        )
    found = {"s": time.process_time() - began, "result": result}
    print(result.stopping_criterion[:80], file=sys.stderr, flush=True)
    found["verdict"] = result.converged and case.judge(result)
    if case.race and result.converged:
        seconds, found["theirs"] = peer(case, start, min(MAX_RATIO * found["s"], SECONDS))
        found["ratio"] = min(seconds / found["s"], MAX_RATIO)
    return found


def row(name: str, runs: list[dict[str, Any]]) -> dict[str, Any]:
    results = [each["result"] for each in runs]
    cells = {
        "problem": name,
        "converged": sum(result.converged for result in results),
        **{word: sum(each["verdict"] == word for each in runs) for word in ("false", "unchecked")},
        "others": ", ".join({r.stop_reason.name for r in results if not r.converged}),
        "s": median(each["s"] for each in runs),
        "least cost": f"{min(result.cost for result in results):.6g}",
        "median cost": f"{median(result.cost for result in results):.6g}",
    }
    if raced := [each for each in runs if "ratio" in each]:
        cells["ManPG's"] = f"{median(each['theirs'] for each in raced):.6g}"
        cells["its time over ours"] = median(each["ratio"] for each in raced)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="problems or groups")
    parser.add_argument("--seeds", type=int, default=5, help="how many starts of each problem")
    arguments = parser.parse_intermixed_args()
    groups = {"tuned-on": tuned_on(), "kept-aside": kept_aside()}
    wanted = set(arguments.names or groups)
    if unknown := wanted - {*groups, *groups["tuned-on"], *groups["kept-aside"]}:
        parser.error(f"no such problem: {', '.join(sorted(unknown))}")
    for group, problems in groups.items():
        cases = {name: build() for name, build in problems.items() if wanted & {group, name}}
        with threadpool_limits(1):
            seeds = range(arguments.seeds)
            rows = [row(name, [run(case, seed) for seed in seeds]) for name, case in cases.items()]
        if rows:
            show_table(f"The {group} problems, from {arguments.seeds} starts each", rows)
        if ratios := [each["its time over ours"] for each in rows if "ManPG's" in each]:
            print(f"\nGeometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
