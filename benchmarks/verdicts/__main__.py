"""Whether `solve` says "converged" at a minimum, and only there.

    python benchmarks/verdicts [NAME or GROUP ...] [--seeds N]

It runs `solve` at its defaults on curve fits and degenerate costs, in the groups tuned-on and
kept-aside. Each end point is judged without the solver, and counted:

    minima       It is a local minimum.
    false        It is not, and the run says that it has converged.
    unconfirmed  It is, and the run does not say so.
    missed       The verdict is right, but `solve` should have reached a lower minimum.

A saturated term, or a point on the way to an infimum at infinity, is no minimum. Each bad run is
named. The benchmark needs mpmath, which is in the `peers` extra.
"""

import argparse
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

import pymanopt_stochastic as ps

sys.path.append(str(Path(__file__).parents[1]))
import kept_aside  # noqa: E402
import tuned_curved  # noqa: E402
import tuned_euclidean  # noqa: E402
import tuned_fits  # noqa: E402
from case import Case, is_near  # noqa: E402
from speed.timing import show_table  # noqa: E402

#: Every problem is small, so a run is stopped after this many steps.
MOST_STEPS = 2000


class Run(NamedTuple):
    is_minimum: bool
    #: "false", "unconfirmed", "missed", "refused" or None.
    fault: str | None
    stop_reason: str


def run_once(name: str, case: Case, seed: int) -> Run:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The table says which runs did not converge.
        try:
            result = ps.solve(
                case.problem(),
                initial_point=case.start,
                seed=seed,
                callback=lambda progress: progress.iteration >= MOST_STEPS,
                verbosity=0,
            )
        except ValueError as error:
            print(f"refused: {name}, seed {seed}: {error}", flush=True)
            return Run(False, "refused", "ValueError")
        is_minimum = bool(case.is_minimum(result.point))
    if result.converged != is_minimum:
        fault = "false" if result.converged else "unconfirmed"
    else:
        fault = None if case.best is None or is_near(result.point, case.best) else "missed"
    if fault:
        print(
            f"{fault}: {name}, seed {seed}: {result.stop_reason.name} after {result.iterations} "
            f"steps at a cost of {result.cost:.6g}, distance {result.distance:.1e}",
            flush=True,
        )
    return Run(is_minimum, fault, result.stop_reason.name)


def counts(runs: list[Run]) -> dict[str, Any]:
    faults, minima = Counter(run.fault for run in runs), sum(run.is_minimum for run in runs)
    elsewhere = Counter(run.stop_reason for run in runs if not run.is_minimum)
    return {
        "runs": len(runs),
        "false": faults["false"],
        "minima": minima,
        "unconfirmed": faults["unconfirmed"],
        "of the minima": f"{faults['unconfirmed'] / minima:.1%}" if minima else "",
        "missed": faults["missed"],
        "stops at no minimum": ", ".join(f"{n} {reason}" for reason, n in elsewhere.most_common()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="problems or groups; by default, all")
    add("--seeds", type=int, default=10, help="how many runs of each problem")
    arguments = parser.parse_intermixed_args()
    tuned_on = tuned_fits.problems() | tuned_euclidean.problems() | tuned_curved.problems()
    groups = {"tuned-on": tuned_on, "kept-aside": kept_aside.problems()}
    wanted = set(arguments.names or groups)
    known = [*groups, *(name for problems in groups.values() for name in problems)]
    if unknown := wanted - set(known):
        parser.error(f"no such problem: {', '.join(sorted(unknown))}. Try {', '.join(known)}.")
    if arguments.seeds < 1:
        parser.error(f"--seeds must be at least 1, not {arguments.seeds}.")

    totals: dict[str, list[Run]] = {}
    for group, problems in groups.items():
        with threadpool_limits(1):
            runs = {
                name: [run_once(name, case, seed) for seed in range(arguments.seeds)]
                for name, case in problems.items()
                if wanted & {group, name}
            }
        if runs:
            rows = [{"problem": name} | counts(own) for name, own in runs.items()]
            show_table(f"The {group} problems", rows)
            totals[group] = sum(runs.values(), [])
    if len(totals) > 1:
        totals["both"] = sum(totals.values(), [])
    show_table("In all", [{"group": group} | counts(runs) for group, runs in totals.items()])


if __name__ == "__main__":
    main()
