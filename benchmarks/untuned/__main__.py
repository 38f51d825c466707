"""How near the answer each solver ends, in 3,000 steps of 64 rows from one random start.

    python benchmarks/untuned --data FOLDER [NAME ...]

It needs the `peers` extra. The peers' results are cached: pass --recompute after changing a
problem or a peer, and for times that come from one run.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import adaptive_held_out as held_out
import adaptive_runs as runs
import adaptive_tuning as tuning
from adaptive_runs import Outcome
from case import Case
from threadpoolctl import threadpool_limits

import pymanopt_stochastic as ps

sys.path.append(str(Path(__file__).parents[1]))
from speed.timing import show_table  # noqa: E402

#: An error passes if it is negligible, or within this factor of geoopt's best.
TOLERATED_RATIO = 2


def peers(case: Case, seed: int) -> dict[str, Callable[[], Outcome]]:
    return {
        "default SGD": partial(runs.stochastic, case, seed, ps.StochasticGradientDescent),
        "default Adam": partial(runs.stochastic, case, seed, ps.Adam),
        "geoopt SGD, oracle": partial(runs.oracle_geoopt_sgd, case, seed),
        "geoopt Adam, oracle": partial(runs.oracle_geoopt_adam, case, seed),
        "conjugate gradient": partial(runs.conjugate_gradient, case),
    } | ({"TruncatedSVD": partial(runs.truncated_svd, case, seed)} if case.is_pca else {})


def cached_peers(case: Case, seed: int, path: Path, *, recompute: bool) -> dict[str, Outcome]:
    if recompute or not path.exists():
        outcomes = {name: run() for name, run in peers(case, seed).items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(outcomes))
    return {name: Outcome(*values) for name, values in json.loads(path.read_text()).items()}


def compare(title: str, problems: dict[str, Callable], arguments: argparse.Namespace) -> None:
    """Print a table of errors and one of times."""
    errors, times = [], []
    seed, optimizer = arguments.seed, arguments.optimizer
    for name, build in problems.items():
        case = build(seed)
        ours = runs.stochastic(case, seed, getattr(ps, optimizer))
        path = arguments.cache / f"{name}-{seed}.json"
        others = cached_peers(case, seed, path, recompute=arguments.recompute)
        geoopt = min(outcome for outcome in others.values() if outcome.rate)
        passes = ours.error <= max(TOLERATED_RATIO * geoopt.error, case.negligible)
        errors.append(
            {"problem": name, "error": case.measure, "negligible": case.negligible}
            | {optimizer: ours.error, "over geoopt's best": ours.error / geoopt.error}
            | {"passes": "yes" if passes else "**no**"}
            | {peer: str(outcome) for peer, outcome in others.items()}
        )
        times.append(
            {"problem": name, f"{optimizer}, s": ours.seconds}
            | {peer: outcome.seconds / ours.seconds for peer, outcome in others.items()}
        )
    show_table(f"{title}: errors, with geoopt's best rate in brackets", errors)
    show_table(f"{title}: one run's time on one thread, over {optimizer}'s", times)


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="problems, or a half: tuning or held-out")
    add("--data", type=Path, default=Path(), help=f"a folder with {tuning.NEWSGROUPS_ARCHIVE}")
    add("--seed", type=int, default=0, help="of the data, the start and the batches")
    add("--optimizer", default="AdaptiveSGD", help="the class of this package to compare")
    add("--cache", type=Path, default=Path("results/untuned"), help="where peers' results go")
    add("--recompute", action="store_true", help="run the peers even if they are cached")
    return parser


def main() -> None:
    arguments = parser().parse_args()
    halves = {
        "tuning": tuning.problems(arguments.data, arguments.cache),
        "held-out": held_out.problems(),
    }
    known = [*halves, *(name for problems in halves.values() for name in problems)]
    wanted = set(arguments.names or halves)
    if unknown := wanted - set(known):
        parser().error(f"no such problem: {', '.join(sorted(unknown))}. Try {', '.join(known)}.")
    if wanted & {"tuning", "softmax"} and not (arguments.data / tuning.NEWSGROUPS_ARCHIVE).exists():
        parser().error(f"softmax needs --data, a folder with {tuning.NEWSGROUPS_ARCHIVE}.")
    with threadpool_limits(1):
        for half, problems in halves.items():
            if chosen := {name: f for name, f in problems.items() if wanted & {half, name}}:
                compare(f"The {half} half", chosen, arguments)


if __name__ == "__main__":
    main()
