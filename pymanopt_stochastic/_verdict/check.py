"""Whether a position is a minimum, and if not, which way to go.

A position has converged if it passes these checks, in this order.

1. The cost is a function on the manifold, its gradient is continuous, and the two agree
   (`smoothness`). So Taylor's theorem holds.
2. The Hessian has no direction of negative curvature (`curvature`).
3. Newton's step is within the tolerance, and so is the fall of the cost that it predicts.
4. Either the Hessian is positive definite and nearly constant over that step, which puts a
   minimum there (Kantorovich's theorem). Or else derivatives cannot tell: then the gradient must
   be mere rounding, and the cost itself is tried along the doubtful direction (`rays`,
   `plateaus`).
"""

import math
from functools import partial
from typing import NamedTuple

from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._geometry.trees import magnitude
from pymanopt_stochastic._problem.objective import Objective, Operator, Position
from pymanopt_stochastic._run.progress import StopReason
from pymanopt_stochastic._verdict.conjugate import ConjugateGradients
from pymanopt_stochastic._verdict.curvature import Newton, Search, newton_step, search_curvature
from pymanopt_stochastic._verdict.entry_sizes import fit_entry_sizes
from pymanopt_stochastic._verdict.plateaus import has_slope, is_on_plateau
from pymanopt_stochastic._verdict.rays import Descending, Rays
from pymanopt_stochastic._verdict.smoothness import Smoothness, measure_smoothness

#: Of the inverse Hessian: the best one, and a simpler one.
Estimates = tuple[Operator, Operator]

#: What was learned about one position holds for those within this distance.
_NEARBY = 1e-5
#: Below this, and above its inverse, squares are lost and nothing can be judged.
_UNDERFLOW = 1e-150
#: A direction that a sound search leaves has far less than this share of the usual curvature.
_FLAT = 0.1
#: If finite differences blur the minimum by more than this, a direction may only seem flat.
_HIDDEN = 1e-8
#: The share of itself by which the Hessian may change. Kantorovich allows a half.
_STEADY = 0.1
#: A random direction seldom holds under this share of its due of another.
_UNLUCKY = 0.03


class _Method(NamedTuple):
    """How linear systems in the Hessian are solved."""

    is_central: bool
    #: Which of the `Estimates` preconditions them.
    estimate: int | None


_QUICK, _CENTRAL, _PLAIN = _Method(False, 0), _Method(True, 1), _Method(True, None)


class Verdict(NamedTuple):
    #: `CONVERGED`, or why a run would end here.
    reason: StopReason
    distance: float = math.inf
    #: Newton's step.
    step: Vector | None = None
    #: Where a way down from a saddle ends.
    lower: Position | None = None
    #: A direction along which derivatives do not show a minimum, and the cost showed no way down.
    doubtful: Vector | None = None
    #: Whether Newton's step was cut short by a flat direction.
    is_blocked: bool = False


class MinimumCheck:
    """Call it with a position, estimates of the inverse Hessian, and the most Hessian products
    that each linear solve may take.
    """

    #: As last measured.
    smoothness: Smoothness

    def __init__(self, objective: Objective, tolerance: float) -> None:
        self._objective, self._space, self._tolerance = objective, objective.space, tolerance
        #: The last search that found no way down, and where it was made.
        self._cleared: tuple[Search, States] | None = None
        self._sensitivity: float | None = None
        self._method, self._has_tried = _QUICK, False
        self.cost_noise, self.is_measured = 0.0, False

    def __call__(self, here: Position, estimates: Estimates, budget: int) -> Verdict:
        if 0 < magnitude(here.gradient) < _UNDERFLOW:  # As on the way down exp(x), for ever.
            return Verdict(StopReason.STALLED)
        if abs(here.cost) * _UNDERFLOW > 1:
            return Verdict(StopReason.NON_FINITE)
        try:
            return self._check(here, estimates, budget)
        except Descending as found:
            return Verdict(StopReason.SADDLE, lower=found.position)

    def rays(self, here: Position) -> Rays:
        return Rays(self._objective, here, self.smoothness)

    def solver(self, here: Position, estimates: Estimates) -> ConjugateGradients:
        objective, smoothness, method = self._objective, self.smoothness, self._method
        hessian = objective.given_hessian(here) if smoothness.trusts_hessian else None
        differences = objective.central_differences if method.is_central else objective.differences
        hessian = hessian or differences(here, smoothness.spacing)
        precondition = (
            self._plain(here.states) if method.estimate is None else estimates[method.estimate]
        )
        return ConjugateGradients(objective.space, here.states, hessian, precondition)

    def _check(self, here: Position, estimates: Estimates, budget: int) -> Verdict:
        objective = self._objective
        is_second_try, self._has_tried = self._has_tried, True
        if search := self._search_nearby(here):
            solver = self.solver(here, estimates)
        else:
            self._sensitivity = fit_entry_sizes(objective, here)
            if isinstance(found := measure_smoothness(objective, here), StopReason):
                return Verdict(found)
            self.smoothness, self.cost_noise, self.is_measured = found, found.cost_noise, True
            search, solver = self._search(here, estimates, budget)
            if not search.is_finished:
                return Verdict(StopReason.STALLED)
            self._cleared = search, here.states

        rays, goal = self.rays(here), self._tolerance / 2
        newton = newton_step(
            solver, here.gradient, search.gain, self.smoothness, goal, budget, is_second_try
        )
        if newton.suspect is not None:
            rays.try_descent(newton.suspect)
            if search.suspect is not None:  # The estimate has led into a flat direction.
                self._method = _PLAIN
                solver = self.solver(here, estimates)
                newton = self._solve(solver, here.gradient, search.gain, goal, budget)
        distance = self._space.distance(here.states, newton.step) + newton.error
        distance = max(distance, floor := self._floor(here, solver, search.gain, budget))
        if not self._is_within_tolerance(distance, newton.is_rounding or distance == floor):
            is_blocked = newton.suspect is not None or self._method is _PLAIN
            return Verdict(StopReason.STALLED, distance, newton.step, is_blocked=is_blocked)
        if not self._is_fall_small(here, newton.step):
            self._cleared = None
            return Verdict(StopReason.STALLED, step=newton.step)

        doubtful = search.suspect
        if doubtful is None:
            doubtful = self._unsteady_direction(here, solver, search.gain, newton, budget)
            if doubtful is not None:
                rays.try_descent(doubtful)
        elif has_slope(rays, doubtful):
            return Verdict(StopReason.STALLED, step=newton.step)
        is_hidden = self._lost_slope(here) > _HIDDEN * rays.steepness
        if doubtful is not None and (is_hidden or is_on_plateau(rays, doubtful)):
            return Verdict(StopReason.FLAT)
        return Verdict(StopReason.CONVERGED, distance, newton.step, doubtful=doubtful)

    def _search(
        self, here: Position, estimates: Estimates, budget: int
    ) -> tuple[Search, ConjugateGradients]:
        """What the search leaves should be flat. If it is not, the search was misled.

        Its products may not be linear in their vectors, as where the Hessian jumps, and central
        differences mend that. Or the preconditioner has blown up the errors of a flat direction.
        """
        objective, (direction, product) = self._objective, self.smoothness.probe
        for self._method in _QUICK, _CENTRAL, _PLAIN:
            solver = self.solver(here, estimates)
            probe = direction, solver.hessian(direction) if self._method.is_central else product
            search = search_curvature(solver, probe, 3 * objective.spacing, budget)
            if search.suspect is None:
                return search, solver
            if search.obstacle is not None:
                self.rays(here).try_descent(search.obstacle)
            self.rays(here).try_descent(search.suspect)
            if not search.is_finished or self._is_flat(solver, search.suspect):
                break
        return search, self.solver(here, estimates)  # The last one kept flat directions.

    def _solve(
        self, solver: ConjugateGradients, gradient: Vector, gain: float, goal: float, budget: int
    ) -> Newton:
        return newton_step(solver, gradient, gain, self.smoothness, goal, budget)

    def _is_flat(self, solver: ConjugateGradients, direction: Vector) -> bool:
        """Beside a random direction, with the preconditioner and without it."""
        length = partial(self._space.length, solver.states)
        products = solver.hessian(direction) / length(direction), self.smoothness.probe[1]
        return all(
            length(scale(products[0])) <= _FLAT * length(scale(products[1]))
            for scale in (solver.precondition, self._plain(solver.states))
        )

    def _plain(self, states: States) -> Operator:
        squares = self._space.weights(states) ** 2
        return lambda vector: self._space.project(states, vector * squares)

    def _lost_slope(self, here: Position) -> float:
        """The error of finite differences, which is a share of the cost. 0 for other gradients."""
        return self._objective.whole.functions.precision * abs(here.cost)

    def _floor(self, here: Position, solver: ConjugateGradients, gain: float, budget: int) -> float:
        """The least distance that the gradient can show. It may even round to 0 within that."""
        precision, space = self._objective.precision, self._space
        lost = self._lost_slope(here) * space.size / 4  # Each entry errs by about a quarter.
        if not lost or gain == math.inf:
            return precision
        direction = self.smoothness.probe[0]
        error = direction * (lost / space.force(here.states, direction))
        step = self._solve(solver, error, gain, self._tolerance / 2, budget).step
        return max(space.distance(here.states, step), precision)

    def _is_within_tolerance(self, distance: float, is_at_limit: bool) -> bool:
        """Rounding may hide the minimum, but it is no excuse for being far from it."""
        precision = self._objective.precision
        return distance <= self._tolerance or (is_at_limit and distance <= precision**0.25)

    def _is_fall_small(self, here: Position, step: Vector) -> bool:
        """No more than it would be if every entry were off by the tolerance, or than rounding.

        A step that is short beside the whole point may yet be long for one small entry.
        """
        objective, inner = self._objective, self._space.inner
        if (sensitivity := self._sensitivity) is None:
            sensitivity = abs(inner(here.states, *self.smoothness.probe))
        share = max(self._tolerance**2, objective.precision) * self._space.size
        fall = -inner(here.states, here.gradient, step) / 2
        return fall <= share * sensitivity + objective.rounding(here.cost)

    def _unsteady_direction(
        self, here: Position, solver: ConjugateGradients, gain: float, newton: Newton, budget: int
    ) -> Vector | None:
        """Where the Hessian changes by much of itself within Newton's step, as on x³, or None."""
        objective, smoothness = self._objective, self.smoothness
        length = partial(self._space.length, here.states)
        reach = max(length(newton.step) + newton.error, smoothness.spacing)

        def relative(change: Vector) -> Vector | None:
            if gain * length(solver.precondition(change)) < _STEADY:
                return None
            step = self._solve(solver, change, gain, _STEADY / 2, budget).step
            return step if length(step) > _STEADY / 2 else None

        # A random direction holds about 1/√size of another, and a third derivative takes it twice.
        change = smoothness.third_derivative * reach * self._space.size
        if gain * length(solver.precondition(change)) < _STEADY * _UNLUCKY**2:
            return None
        if (direction := relative(change)) is not None or not newton.step.any():
            return direction
        forward, unit = objective.differences(here, reach), newton.step / length(newton.step)
        return relative(forward(unit) + forward(-unit))

    def _search_nearby(self, here: Position) -> Search | None:
        space, cleared, self._cleared = self._space, self._cleared, None
        if cleared and space.length(here.states, space.chord(here.states, cleared[1])) < _NEARBY:
            self._cleared = cleared
            return cleared[0]
        return None
