"""Whether a position is a minimum, and if not, which way to go."""

import math
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._exact.conjugate import ConjugateGradients
from pymanopt_stochastic._exact.curvature import Search, newton_step, search_curvature
from pymanopt_stochastic._exact.objective import Objective, Operator, Position
from pymanopt_stochastic._exact.smoothness import Smoothness, measure_smoothness
from pymanopt_stochastic._exact.space import States, Vector
from pymanopt_stochastic._run.state import StopReason

#: What was learned about one position holds for those within this distance.
_NEARBY = 1e-5
#: The lengths at which a flat or falling direction is tried. The long ones look beyond a plateau.
_TRIAL_LENGTHS = 1e-1, 1e-3, 1e-5, 1, 3, 10
#: Hessian products are too rough if rounding makes up this share of them.
_DROWNED = 1e-3
#: An entry is on a plateau if its curvature is under the first share of the largest, and its own
#: minimum is beyond the second distance.
_LOST, _ADRIFT = 1e-9, 1e-4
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
    def __init__(self, objective: Objective, tolerance: float) -> None:
        self._objective, self._tolerance = objective, tolerance
        self._known: tuple[States, Search] | None = None
        self.smoothness: Smoothness | None = None

    @property
    def cost_noise(self) -> float:
        return self.smoothness.cost_noise if self.smoothness else 0.0

    def __call__(self, here: Position, precondition: Operator, budget: int) -> Verdict:
        objective, space = self._objective, self._objective.space
        if 0 < np.abs(here.gradient).max() < _UNDERFLOW:  # As on the way down exp(x), for ever.
            return Verdict(StopReason.STALLED)
        if abs(here.cost) * _UNDERFLOW > 1:
            return Verdict(StopReason.NON_FINITE)
        solver = None
        if not self._knows(here):
            if isinstance(found := measure_smoothness(objective, here), StopReason):
                return Verdict(found)
            self.smoothness = found
            search, solver = self._search(here, precondition, budget)
            if saddle := self._way_down(here, search.suspect):
                return saddle
            if not search.is_flat:
                return Verdict(StopReason.STALLED)
            self._known = here.states, search
        assert self._known
        assert self.smoothness
        search = self._known[1]
        if (
            solver is None or search.suspect is not None
        ):  # Directions that are all but flat mislead.
            solver = self.solver(here, precondition)

        noise = self.smoothness.gradient_noise
        newton = newton_step(solver, here.gradient, search.gain, noise, self._tolerance / 2, budget)
        if saddle := self._way_down(here, newton.suspect):
            return saddle
        distance = space.distance(here.states, newton.step) + newton.error
        is_at_limit = newton.is_rounding or distance <= objective.precision
        distance = max(distance, objective.precision)
        # Rounding may hide the minimum, but it is no excuse for being far from it.
        is_there = distance <= max(self._tolerance, is_at_limit * objective.precision**0.25)
        if is_there and search.suspect is not None and (adrift := self._on_plateau(here)).any():
            return self._way_down(here, adrift) or Verdict(StopReason.FLAT)
        reason = StopReason.CONVERGED if is_there else StopReason.STALLED
        return Verdict(reason, distance, newton.step, has_flats=search.gain == math.inf)

    def solver(self, here: Position, precondition: Operator) -> ConjugateGradients:
        objective, smoothness = self._objective, self.smoothness
        assert smoothness is not None
        hessian = objective.given_hessian(here) if smoothness.trusts_hessian else None
        hessian = hessian or objective.differences(here, smoothness.spacing)
        return ConjugateGradients(objective.space, here.states, hessian, precondition)

    def _search(
        self, here: Position, precondition: Operator, budget: int
    ) -> tuple[Search, ConjugateGradients]:
        """Again with longer differences, if a steep direction's rounding drowns the gentle ones."""
        assert self.smoothness is not None
        space, (direction, product) = self._objective.space, self.smoothness.probe
        solver, flat = self.solver(here, precondition), 3 * self._objective.spacing
        search = search_curvature(solver, (direction, product), flat, budget)
        if search.suspect is None:
            return search, solver
        noise, usual = (
            space.length(here.states, precondition(vector))
            for vector in (self.smoothness.gradient_noise(), product)
        )
        if not noise > _DROWNED * usual * self.smoothness.spacing:
            return search, solver
        self.smoothness = self.smoothness._replace(
            spacing=min(math.sqrt(noise / (usual or 1)), 1e-3)
        )
        solver = self.solver(here, precondition)
        return search_curvature(
            solver, (direction, solver.hessian(direction)), flat, budget
        ), solver

    def _on_plateau(self, here: Position) -> Vector:
        """The gradient's entries that are lost beside the others, yet large for their curvature.

        A mixture's component that is far from all the data has such entries.
        """
        assert self.smoothness is not None
        curvature, slope = np.abs(self.smoothness.probe[1]), np.abs(here.gradient)
        is_adrift = (
            (curvature > 0) & (curvature < _LOST * curvature.max()) & (slope > _ADRIFT * curvature)
        )
        return np.where(is_adrift, here.gradient, 0) / (slope[is_adrift].max(initial=0) or 1)

    def _knows(self, here: Position) -> bool:
        space = self._objective.space
        if (
            self._known
            and space.length(here.states, space.way(here.states, self._known[0])) > _NEARBY
        ):
            self._known = None
        return self._known is not None

    def _way_down(self, here: Position, direction: Vector | None) -> Verdict | None:
        """A step along which the cost falls ever faster. It may be flat at first, as x³ is."""
        objective, space, states = self._objective, self._objective.space, here.states
        if direction is None or not (length := space.length(states, direction)):
            return None
        assert self.smoothness is not None
        unit, noise = direction / length, self.smoothness.gradient_noise()
        slope, gradient, noise, norm = (
            space.inner(states, a, b)
            for a, b in ((here.gradient, unit), (here.gradient,) * 2, (noise, noise), (unit, unit))
        )
        cost_noise = self.cost_noise + 100 * objective.precision * abs(here.cost)
        for length in _TRIAL_LENGTHS:
            if length > space.longest(states, unit):
                continue
            # Along a curve on which the cost is constant, the gradient still turns.
            margin = 10 * math.sqrt(norm) * (math.sqrt(noise) + length * math.sqrt(gradient))
            for step in (-length, length) if slope > 0 else (length, -length):
                there = objective.step(here, step * unit)
                if not there or (rise := there.cost - here.cost) > cost_noise:
                    continue
                change = objective.change(here, there.states, there.gradient)
                is_steeper = (
                    length < 1 and space.inner(states, change, step * unit) < -margin * length
                )
                if is_steeper or rise < -10 * cost_noise - 2 * abs(slope) * length:
                    return Verdict(StopReason.SADDLE, step=step * unit, lower=there)
        return None
