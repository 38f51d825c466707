"""How soon Pymanopt's own optimizers bring the cost to within 1e-10 of the start's gap.

They get the same start and gradient as `solve`, with all the rows in one call. Every cost that
they evaluate counts, a line search's trials too.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from case import Case
from pymanopt.manifolds import FixedRankEmbedded
from pymanopt.optimizers import ConjugateGradient, TrustRegions
from refinement import cost_tolerance, gradient_norm, have_same_cost, mend

PEERS = {"ConjugateGradient": ConjugateGradient, "TrustRegions": TrustRegions}
#: The relative length of a forward difference: the square root of the rounding.
DIFFERENCE = math.sqrt(math.ulp(1))
#: A peer whose gradient falls to this share of the start's has shown where it is going.
SETTLED = 1e-9
#: A timing is repeated this often, or until the repeats have taken this long.
REPEATS, REPEAT_SECONDS = 5, 0.5


def best_time(measure: Callable[[], float]) -> float:
    times = [measure()]
    while len(times) < REPEATS and sum(times) < REPEAT_SECONDS:
        times.append(measure())
    return min(times)


def seconds_to_minimum(peer: type, case: Case, limit: float) -> float:
    """The peer's processor time, or infinity if it stalls or needs more than `limit`."""
    least = case.least_cost if case.truth.is_only else _least_cost_ahead(peer, case, limit)
    if least is None:
        return math.inf
    target = least + cost_tolerance(least, case.cost_at(case.start))
    return best_time(lambda: _run(peer, case, limit, target=target).seconds)


def _least_cost_ahead(peer: type, case: Case, limit: float) -> float | None:
    """The cost at the local minimum that an untimed run reaches, or None if it reaches none."""
    settled = SETTLED * gradient_norm(_Race(case), case.start)
    end = _run(peer, case, limit, min_gradient_norm=settled).best_point
    if have_same_cost(case.cost_at, case.minimum, end, case.start):
        return case.least_cost
    # Finding a clearly lower cost is much quicker than refining a point that is far off.
    lower = case.cost_at(end) - cost_tolerance(case.cost_at(end), case.cost_at(case.start))
    onward = _run(
        TrustRegions, replace(case, start=end), limit, target=lower, min_gradient_norm=settled
    )
    if onward.seconds < math.inf:
        return None
    minimum = case.nearest_minimum(end)
    return case.cost_at(end if minimum is None else minimum)  # Any doubt favours the peer.


def _run(
    peer: type, case: Case, limit: float, *, target: float = -math.inf, min_gradient_norm: float = 0
) -> "_Race":
    optimizer = peer(
        max_time=math.inf,
        max_iterations=math.inf,
        min_gradient_norm=min_gradient_norm,
        min_step_size=math.ulp(0),  # After a step of zero, Pymanopt's line search takes no other.
        verbosity=0,
    )
    race = _Race(case, limit, target)
    # With no tolerance to stop it, a peer at the limit of rounding may divide by zero.
    with np.errstate(all="ignore"), suppress(_Over, ArithmeticError, np.linalg.LinAlgError):
        optimizer.run(race, initial_point=case.start)
    return race


class _Over(Exception):
    """The peer has reached its target, or run out of time."""


class _Race:
    """A case's plain problem, with a clock on its cost, and Hessian products by differences."""

    def __init__(self, case: Case, limit: float = math.inf, target: float = -math.inf) -> None:
        self._case, self._plain = case, case.plain_problem()
        self.manifold, self.preconditioner = mend(case.manifold), self._plain.preconditioner
        self.best_point, self._best_cost, self.seconds = case.start, math.inf, math.inf
        self._limit, self._target, self._began = limit, target, time.process_time()

    def cost(self, point: Any) -> float:
        cost, elapsed = self._plain.cost(point), self._elapsed()
        if cost < self._best_cost:
            self.best_point, self._best_cost = point, cost
        if cost <= self._target:
            self.seconds = elapsed
            raise _Over
        return cost

    def riemannian_gradient(self, point: Any) -> Any:
        """`TrustRegions` asks for this at each point before it asks for any product there."""
        self._euclidean = self._plain.euclidean_gradient(point)
        self._riemannian = self.manifold.euclidean_to_riemannian_gradient(point, self._euclidean)
        return self._riemannian

    def riemannian_hessian(self, point: Any, vector: Any) -> Any:
        """One gradient a product, and no retraction where the manifold can do without."""
        self._elapsed()
        manifold, split = self.manifold, self._case.split
        if isinstance(manifold, FixedRankEmbedded):  # It cannot convert a Euclidean Hessian.
            step = DIFFERENCE * np.linalg.norm(point[1]) / manifold.norm(point, vector)
            moved = manifold.retraction(point, step * vector)
            gradient = self._plain.riemannian_gradient(moved)
            return (manifold.transport(moved, point, gradient) - self._riemannian) / step
        pairs = list(zip(split(point), split(manifold.embedding(point, vector)), strict=True))
        step = DIFFERENCE / max(np.linalg.norm(v) / (np.linalg.norm(x) or 1) for x, v in pairs)
        moved = self._join([x + step * v for x, v in pairs])
        gradients = split(self._plain.euclidean_gradient(moved)), split(self._euclidean)
        product = self._join([(new - old) / step for new, old in zip(*gradients, strict=True)])
        return manifold.euclidean_to_riemannian_hessian(point, self._euclidean, product, vector)

    def _join(self, factors: list[np.ndarray]) -> Any:
        return factors[0] if self.manifold.point_layout == 1 else factors

    def _elapsed(self) -> float:
        elapsed = time.process_time() - self._began
        if elapsed > self._limit:
            raise _Over
        return elapsed
