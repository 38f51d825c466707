"""Whether a position is a minimum, and if not, which way to go."""

import math
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._exact.conjugate import ConjugateGradients
from pymanopt_stochastic._exact.curvature import Search, newton_step, search_curvature
from pymanopt_stochastic._exact.escape import plateau, way_down
from pymanopt_stochastic._exact.objective import Objective, Operator, Position
from pymanopt_stochastic._exact.smoothness import Smoothness, measure_smoothness
from pymanopt_stochastic._exact.space import States, Vector
from pymanopt_stochastic._run.state import StopReason

#: What was learned about one position holds for those within this distance.
_NEARBY = 1e-5
#: Hessian products are too rough if rounding makes up this share of them.
_DROWNED = 1e-3
#: Below this, and above its inverse, squares are lost and nothing can be judged.
_UNDERFLOW = 1e-150


class Verdict(NamedTuple):
    #: `CONVERGED`, or why a run would end here.
    reason: StopReason
    distance: float = math.inf
    #: Newton's step, or a way down from a saddle.
    step: Vector | None = None
    #: Where that way down ends.
    lower: Position | None = None
    #: Whether the cost is flat in some direction, as far as the search could tell.
    has_flats: bool = False


class Judge:
    #: As last measured.
    smoothness: Smoothness

    def __init__(self, objective: Objective, tolerance: float) -> None:
        self._objective, self._tolerance = objective, tolerance
        #: The last search that found no way down, and where it was made.
        self._cleared: tuple[Search, States] | None = None
        self.cost_noise = 0.0

    def __call__(self, here: Position, precondition: Operator, budget: int) -> Verdict:
        """`budget` is the most Hessian products for each of the search and Newton's step."""
        if 0 < np.abs(here.gradient).max() < _UNDERFLOW:  # As on the way down exp(x), for ever.
            return Verdict(StopReason.STALLED)
        if abs(here.cost) * _UNDERFLOW > 1:
            return Verdict(StopReason.NON_FINITE)
        if search := self._search_nearby(here):
            return self._by_newton(here, search, self.solver(here, precondition), budget)

        if isinstance(found := measure_smoothness(self._objective, here), StopReason):
            return Verdict(found)
        self.smoothness, self.cost_noise = found, found.cost_noise
        search, solver = self._search(here, precondition, budget)
        if saddle := self._saddle(here, search.suspect):
            return saddle
        if not search.is_flat:
            return Verdict(StopReason.STALLED)
        self._cleared = search, here.states
        if search.suspect is not None:  # It has kept directions that are all but flat.
            solver = self.solver(here, precondition)
        return self._by_newton(here, search, solver, budget)

    def solver(self, here: Position, precondition: Operator) -> ConjugateGradients:
        objective, smoothness = self._objective, self.smoothness
        hessian = objective.given_hessian(here) if smoothness.trusts_hessian else None
        hessian = hessian or objective.differences(here, smoothness.spacing)
        return ConjugateGradients(objective.space, here.states, hessian, precondition)

    def _by_newton(
        self, here: Position, search: Search, solver: ConjugateGradients, budget: int
    ) -> Verdict:
        precision, noise = self._objective.precision, self.smoothness.gradient_noise
        newton = newton_step(solver, here.gradient, search.gain, noise, self._tolerance / 2, budget)
        if saddle := self._saddle(here, newton.suspect):
            return saddle
        distance = max(solver.space.distance(here.states, newton.step) + newton.error, precision)
        # Rounding may hide the minimum, but it is no excuse for being far from it.
        is_at_limit = (newton.is_rounding or distance == precision) and distance <= precision**0.25
        has_flats = search.suspect is not None
        if not (distance <= self._tolerance or is_at_limit):
            return Verdict(StopReason.STALLED, distance, newton.step, has_flats=has_flats)
        if has_flats and (adrift := plateau(here, self.smoothness)) is not None:
            return self._saddle(here, adrift) or Verdict(StopReason.FLAT)
        return Verdict(StopReason.CONVERGED, distance, newton.step, has_flats=has_flats)

    def _search(
        self, here: Position, precondition: Operator, budget: int
    ) -> tuple[Search, ConjugateGradients]:
        """Again with longer differences, if a steep direction's rounding drowns the gentle ones."""
        objective, (direction, product) = self._objective, self.smoothness.probe
        solver, flat = self.solver(here, precondition), 3 * objective.spacing
        search = search_curvature(solver, (direction, product), flat, budget)
        if search.suspect is None:
            return search, solver
        noise, usual = (
            objective.space.length(here.states, precondition(vector))
            for vector in (self.smoothness.gradient_noise(), product)
        )
        if noise > _DROWNED * usual * self.smoothness.spacing > 0:
            self.smoothness = self.smoothness._replace(spacing=min(math.sqrt(noise / usual), 1e-3))
            solver = self.solver(here, precondition)
            search = search_curvature(solver, (direction, solver.hessian(direction)), flat, budget)
        return search, solver

    def _search_nearby(self, here: Position) -> Search | None:
        space, cleared, self._cleared = self._objective.space, self._cleared, None
        if cleared and space.length(here.states, space.way(here.states, cleared[1])) < _NEARBY:
            self._cleared = cleared
            return cleared[0]
        return None

    def _saddle(self, here: Position, suspect: Vector | None) -> Verdict | None:
        if suspect is None or not (
            found := way_down(self._objective, here, self.smoothness, suspect)
        ):
            return None
        return Verdict(StopReason.SADDLE, step=found[0], lower=found[1])
