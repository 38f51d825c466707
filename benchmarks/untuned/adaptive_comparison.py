"""How near the answer each stochastic solver ends, in 3,000 steps of 64 rows from one start."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import adaptive_runs
from adaptive_runs import Outcome
from case import Case, Problems
from speed.timing import show_table

import pymanopt_stochastic as ps

#: An error passes if it is negligible, or within this factor of geoopt's best.
TOLERATED_RATIO = 2


def peers(case: Case, seed: int) -> dict[str, Callable[[], Outcome]]:
    return {
        "default SGD": partial(adaptive_runs.stochastic, case, seed, ps.StochasticGradientDescent),
        "default Adam": partial(adaptive_runs.stochastic, case, seed, ps.Adam),
        "geoopt SGD, oracle": partial(adaptive_runs.oracle_geoopt_sgd, case, seed),
        "geoopt Adam, oracle": partial(adaptive_runs.oracle_geoopt_adam, case, seed),
        "conjugate gradient": partial(adaptive_runs.conjugate_gradient, case),
    } | ({"TruncatedSVD": partial(adaptive_runs.truncated_svd, case, seed)} if case.is_pca else {})


def cached_peers(case: Case, seed: int, path: Path, *, recompute: bool) -> dict[str, Outcome]:
    if recompute or not path.exists():
        outcomes = {name: run() for name, run in peers(case, seed).items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(outcomes))
    return {name: Outcome(*values) for name, values in json.loads(path.read_text()).items()}


def compare(title: str, problems: Problems, arguments: argparse.Namespace) -> None:
    """Print a table of errors and one of times."""
    errors, times = [], []
    seed, optimizer = arguments.seed, arguments.optimizer
    for name, build in problems.items():
        case = build(seed)
        ours = adaptive_runs.stochastic(case, seed, getattr(ps, optimizer))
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
