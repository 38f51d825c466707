"""The local minimum below a point, by Pymanopt's trust regions with an exact Hessian.

This judges `solve` and `diagnose`, so it uses nothing from `pymanopt_stochastic`.
"""

from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pymanopt
from pymanopt.manifolds.manifold import Manifold
from pymanopt.optimizers import TrustRegions

#: A search from a saddle would stay there, so each starts this far from its point.
NUDGE = 1e-4
#: A search succeeds when the gradient falls to this share of its length at a random point.
GRADIENT_SHARE = 1e-13
MAX_SECONDS = 120


def refine(problem: pymanopt.Problem, point: Any, start: Any, cache: Path | None) -> Any | None:
    """The minimum, or None if the search fails. `start` is a random point, and sets the scale."""
    if cache is None:
        return _search(problem, point, start)
    path = cache / "minima" / f"{joblib.hash((point, problem.cost(point)))}.joblib"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(_search(problem, point, start), path)
    return joblib.load(path)


def random_direction(manifold: Manifold, point: Any, seed: int) -> Any:
    """A tangent vector of unit length."""
    np.random.seed(seed)  # Pymanopt draws from the global generator.
    return manifold.random_tangent_vector(point)


def gradient_norm(problem: pymanopt.Problem, point: Any) -> float:
    return float(problem.manifold.norm(point, problem.riemannian_gradient(point)))


def _search(problem: pymanopt.Problem, point: Any, start: Any) -> Any | None:
    manifold, goal = problem.manifold, GRADIENT_SHARE * gradient_norm(problem, start)
    nudged = manifold.retraction(point, NUDGE * random_direction(manifold, point, seed=0))
    # With theta = 0 no inner solve asks for more digits than a singular Hessian can give.
    optimizer = TrustRegions(
        theta=0, kappa=0.01, min_gradient_norm=goal, max_time=MAX_SECONDS, verbosity=0
    )
    result = optimizer.run(problem, initial_point=nudged)
    return result.point if result.gradient_norm < goal else None
