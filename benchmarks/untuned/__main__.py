"""This package's solvers at their defaults, on hard problems, beside their peers.

    python benchmarks/untuned --data FOLDER [--part PART] [NAME ...]

The parts, and the groups of problems in each:

    adaptive  AdaptiveSGD's error beside geoopt's at its best rate       tuning, held-out, raw-units
    solve     The verdict of solve, and its time beside Pymanopt's       tuned-on, kept-aside
    diagnose  The distance that diagnose reports, over the true one      tuned-on, kept-aside

The adaptive part needs the `peers` extra. Its peers' results are cached: pass --recompute after
changing a problem or a peer, and for times that come from one run.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

sys.path.append(str(Path(__file__).parents[1]))
import adaptive_comparison  # noqa: E402
import adaptive_held_out  # noqa: E402
import adaptive_raw_units  # noqa: E402
import adaptive_tuning  # noqa: E402
import diagnose_comparison  # noqa: E402
import solve_comparison  # noqa: E402
import solve_kept_aside  # noqa: E402
import solve_tuning  # noqa: E402
import solve_tuning_manifolds  # noqa: E402
from adaptive_tuning import NEWSGROUPS_ARCHIVE  # noqa: E402
from case import Case, Problems  # noqa: E402

PARTS = {
    "adaptive": adaptive_comparison.compare,
    "solve": solve_comparison.compare,
    "diagnose": diagnose_comparison.compare,
}


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="problems or groups; by default, all")
    add("--part", choices=PARTS, default="adaptive", help="what to measure")
    add("--data", type=Path, default=Path(), help=f"a folder with {NEWSGROUPS_ARCHIVE}")
    add("--seed", type=int, default=0, help="of the data, the start and the batches")
    add("--seeds", type=int, default=5, help="how many, from --seed on, for solve and diagnose")
    add("--optimizer", default="AdaptiveSGD", help="the class to compare in the adaptive part")
    add("--cache", type=Path, default=Path("results/untuned"), help="for peers and references")
    add("--recompute", action="store_true", help="run the peers even if they are cached")
    return parser


def problem_groups(arguments: argparse.Namespace) -> dict[str, Problems]:
    tuning = adaptive_tuning.problems(arguments.data, arguments.cache)
    held_out = adaptive_held_out.problems()
    if arguments.part == "adaptive":
        return {"tuning": tuning, "held-out": held_out, "raw-units": adaptive_raw_units.problems()}
    return {
        "tuned-on": tuning | held_out | solve_tuning.problems() | solve_tuning_manifolds.problems(),
        "kept-aside": solve_kept_aside.problems(),
    }


def with_cache(build: Callable[[int], Case], cache: Path, seed: int) -> Case:
    return replace(build(seed), cache=cache)


def main() -> None:
    arguments = parser().parse_intermixed_args()
    groups = problem_groups(arguments)
    known = [*groups, *(name for problems in groups.values() for name in problems)]
    wanted = set(arguments.names or groups)
    if unknown := wanted - set(known):
        parser().error(f"no such problem: {', '.join(sorted(unknown))}. Try {', '.join(known)}.")
    if arguments.seeds < 1:
        parser().error(f"--seeds must be at least 1, not {arguments.seeds}.")
    has_archive = (arguments.data / NEWSGROUPS_ARCHIVE).exists()
    if wanted & {"tuning", "tuned-on", "softmax"} and not has_archive:
        parser().error(f"softmax needs --data, a folder with {NEWSGROUPS_ARCHIVE}.")
    with threadpool_limits(1):
        for group, problems in groups.items():
            chosen = {
                name: partial(with_cache, build, arguments.cache)
                for name, build in problems.items()
                if wanted & {group, name}
            }
            if chosen:
                PARTS[arguments.part](f"The {group} problems", chosen, arguments)


if __name__ == "__main__":
    main()
