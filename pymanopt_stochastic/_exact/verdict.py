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
#: The lengths at which a flat or falling direction is tried.
_TRIAL_LENGTHS = 1e-1, 1e-3, 1e-5
#: A gradient whose square is lost cannot be judged.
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
        search = self._search_nearby(here)
        if search is None or self.smoothness is None:
            if isinstance(found := measure_smoothness(objective, here), StopReason):
                return Verdict(found)
            self.smoothness = found
        solver = self.solver(here, precondition)
        if search is None:
            search = search_curvature(solver, self.smoothness.probe, self.smoothness.error, budget)
            if saddle := self._way_down(here, search.suspect):
                return saddle
            self._known = here.states, search

        noise = self.smoothness.gradient_noise
        newton = newton_step(solver, here.gradient, search.gain, noise, self._tolerance / 2, budget)
        if saddle := self._way_down(here, newton.suspect):
            return saddle
        distance = space.distance(here.states, newton.step) + newton.error
        is_at_limit = newton.is_rounding or distance <= objective.precision
        distance = max(distance, objective.precision)
        # Rounding may hide the minimum, but it is no excuse for being far from it.
        is_there = distance <= max(self._tolerance, is_at_limit * objective.precision**0.25)
        reason = StopReason.CONVERGED if is_there else StopReason.STALLED
        return Verdict(reason, distance, newton.step, has_flats=search.gain == math.inf)

    def solver(self, here: Position, precondition: Operator) -> ConjugateGradients:
        objective, smoothness = self._objective, self.smoothness
        assert smoothness is not None
        hessian = objective.given_hessian(here) if smoothness.trusts_hessian else None
        hessian = hessian or objective.differences(here, smoothness.spacing)
        return ConjugateGradients(objective.space, here.states, hessian, precondition)

    def _search_nearby(self, here: Position) -> Search | None:
        space = self._objective.space
        if self._known:
            states, search = self._known
            if space.length(states, space.way(states, here.states)) < _NEARBY:
                return search
        self._known = None
        return None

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
        ceiling = here.cost + self.cost_noise + 100 * objective.precision * abs(here.cost)
        for length in _TRIAL_LENGTHS:
            # Along a curve on which the cost is constant, the gradient still turns.
            margin = 10 * math.sqrt(norm) * (math.sqrt(noise) + length * math.sqrt(gradient))
            for sign in (-1, 1) if slope > 0 else (1, -1):
                there = objective.step(here, sign * length * unit)
                if there and there.cost <= ceiling:
                    change = objective.change(here, there.states, there.gradient)
                    if sign * space.inner(states, change, unit) < -margin:
                        return Verdict(StopReason.SADDLE, step=sign * length * unit, lower=there)
        return None
