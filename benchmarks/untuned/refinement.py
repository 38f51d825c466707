"""The local minimum below a point, by Pymanopt's trust regions with an exact Hessian.

This judges `solve` and `diagnose`, so it uses nothing from `pymanopt_stochastic`.
"""

import copy
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pymanopt
from pymanopt.manifolds import PoincareBall, Product, UnitaryGroup
from pymanopt.manifolds.manifold import Manifold
from pymanopt.optimizers import TrustRegions

#: A stationary point is a minimum if a descent from this far away ends at the same cost.
NUDGE = 1e-4
#: A search succeeds when the gradient falls to this share of its length at a random point.
GRADIENT_SHARE = 1e-13
#: Or to this share of the Euclidean gradient, below which its projection is lost in rounding.
ROUNDING_SHARE = 1e-14
#: Costs are the same if they differ by less than this share of the start's gap.
GAP_SHARE = 1e-10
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


def have_same_cost(cost: Callable[[Any], float], minimum: Any, point: Any, start: Any) -> bool:
    return abs(cost(point) - cost(minimum)) <= cost_tolerance(cost(minimum), cost(start))


def cost_tolerance(least: float, initial: float) -> float:
    """A share of the start's gap, but no less than the rounding of the cost."""
    return max(GAP_SHARE * (initial - least), 100 * math.ulp(least))


def random_direction(manifold: Manifold, point: Any, seed: int) -> Any:
    """A tangent vector of unit length."""
    np.random.seed(seed)  # Pymanopt draws from the global generator.
    return manifold.random_tangent_vector(point)


def gradient_norm(problem: pymanopt.Problem, point: Any) -> float:
    return float(problem.manifold.norm(point, problem.riemannian_gradient(point)))


def mend(manifold: Manifold) -> Manifold:
    """The manifold without the faults of Pymanopt 2.2.1 that would stop its own optimizers."""
    mended = copy.copy(manifold)
    if isinstance(manifold, UnitaryGroup):  # Its projection and inner product are of real matrices.
        mended.projection = lambda x, v: manifold.to_tangent_space(x, x.conj().swapaxes(-1, -2) @ v)
        mended.inner_product = lambda _, a, b: np.vdot(a, b).real
    if isinstance(manifold, PoincareBall):  # It has no transport.
        mended.transport = lambda _, __, vector: vector
    if isinstance(manifold, Product):  # It does not embed its factors' tangent vectors.
        factors = manifold.manifolds
        mended.embedding = lambda point, vector: [
            factor.embedding(x, v) for factor, x, v in zip(factors, point, vector, strict=True)
        ]
    return mended


def _search(problem: pymanopt.Problem, point: Any, start: Any) -> Any | None:
    """Descend, and then again from close by, since the first descent may end at a saddle."""
    manifold, euclidean = problem.manifold, problem.euclidean_gradient(point)
    rounding = ROUNDING_SHARE * math.hypot(*map(np.linalg.norm, euclidean))
    goal = max(GRADIENT_SHARE * gradient_norm(problem, start), rounding)
    first = _descend(problem, point, goal)
    if first is None:
        return None
    nudged = manifold.retraction(first, NUDGE * random_direction(manifold, first, seed=0))
    second = _descend(problem, nudged, goal)
    if second is None:
        return None
    # Where the minima form a continuum, the nudge has moved the second along it.
    return first if have_same_cost(problem.cost, first, second, start) else second


def _descend(problem: pymanopt.Problem, point: Any, goal: float) -> Any | None:
    if gradient_norm(problem, point) < goal:
        return point
    # With theta = 0 no inner solve asks for more digits than a singular Hessian can give.
    optimizer = TrustRegions(
        theta=0, kappa=0.01, min_gradient_norm=goal, max_time=MAX_SECONDS, verbosity=0
    )
    result = optimizer.run(problem, initial_point=point)
    return result.point if result.gradient_norm < goal else None
