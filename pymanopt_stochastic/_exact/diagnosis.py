"""A verdict on a point from any solver.

One Newton step can mislead. Beside a valley of equal minima the Hessian is slightly indefinite,
and beside a steep direction a gentle one curves the wrong way. So the steps are followed until
they end, and the distance is measured to there.
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._checks import check_not_negative
from pymanopt_stochastic._exact.descent import FAULTS, Descent
from pymanopt_stochastic._exact.lagrangian import AugmentedLagrangian
from pymanopt_stochastic._exact.result import ADVICE, FLATS, describe_distance
from pymanopt_stochastic._geometry.space import Vector
from pymanopt_stochastic._geometry.trees import Point
from pymanopt_stochastic._problem.envelopes import Envelope, Envelopes, first_envelopes
from pymanopt_stochastic._problem.objective import Objective, OutOfTime, first_objective
from pymanopt_stochastic._problem.problem import compiling
from pymanopt_stochastic._problem.terms import Constraint, Term, checked_terms
from pymanopt_stochastic._problem.whole import WholeProblem
from pymanopt_stochastic._pymanopt import Problem
from pymanopt_stochastic._run.progress import StopReason
from pymanopt_stochastic._verdict.check import Verdict

_TOLERANCE = 1e-8
#: A minimum within the first distance is this point's own. One beyond it counts only if the cost
#: curves upward at the point, which is tested once the descent ends or passes the second.
_NEAR, _FAR = 0.3, 1.0
#: The most Hessian products for a length that is wanted only to its first digit.
_ROUGH_PRODUCTS = 300


@dataclass(frozen=True)
class Diagnosis:
    """How far a point is from a local minimum. Print it for a summary in words.

    Attributes:
        distance: The distance to the nearest minimum: in radians on a compact manifold, and
            relative to the point's norm on any other. It is infinite if no minimum was found, or
            if the cost is nonsmooth or disagrees with its gradient. It is also infinite if the
            point is too far off for that minimum to be its own: over 0.3 where the cost curves
            downward, or over 1 with penalties or constraints.
        sampling_error: About how far the minimum would move if the rows were sampled afresh,
            estimated from two random halves of the data. Once `distance` is well below this, more
            steps only fit the noise. It is None without data, with a penalty or constraint, or if
            the cost cannot be computed on half of the rows.
        gradient_norm: The norm of the Riemannian gradient. With penalties or constraints it is that
            of the Lagrangian, with the multipliers of the minimum.
        cost_gap: How much lower the cost is at the minimum. It is 0 if the cost is higher there,
            as it can be if the point violates a constraint.
        violation: The largest violation of a constraint.
    """

    distance: float
    sampling_error: float | None
    gradient_norm: float
    cost_gap: float
    violation: float = 0.0
    _words: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        return self._words


class _SamplingError(NamedTuple):
    """How far fresh rows would move the minimum, and what that move would add to the cost."""

    distance: float
    cost: float


def diagnose(
    problem: Problem,
    point: Point,
    *,
    penalty: Term | Sequence[Term] | None = None,
    constraints: Constraint | Sequence[Constraint] = (),
    max_time: float = 600,
) -> Diagnosis:
    """Measure how far a point, from any solver, is from a local minimum.

    It runs L-BFGS from the point to find the minimum nearby, so it takes about as long as `LBFGS`
    would.

    Args:
        problem: Any Pymanopt problem whose data is not a stream or a sampler.
        point: A point of the problem's manifold.
        penalty: The penalties to add to the cost, as for `solve`.
        constraints: The constraints, as for `solve`.
        max_time: The seconds after which it gives up, and reports an infinite distance.
    """
    check_not_negative("max_time", max_time)
    if point is None:
        raise ValueError("point must be a point of the manifold, such as result.point, not None.")
    began, rng = time.perf_counter(), np.random.default_rng(0)
    whole = WholeProblem(problem, point, instead="keep some rows and diagnose on those")
    terms = checked_terms(penalty, constraints)
    point, envelopes = first_envelopes(terms, whole, whole.start(rng, name="point"), rng)
    with np.errstate(all="ignore"), compiling(problem), envelopes.compiling():
        objective = first_objective(whole, point, rng)
        if envelopes:
            return _with_terms(objective, envelopes, began + max_time)
        objective.budget.deadline = began + max_time
        start = objective.start
        error = _SamplingError(math.inf, math.inf) if whole.source.can_halve else None
        verdict, distance, gap = Verdict(StopReason.MAX_TIME), math.inf, math.inf
        with suppress(OutOfTime):
            descent, verdict = _descend(objective)
            if math.isfinite(verdict.distance):
                whole.confirm(objective.space.point(descent.here.states))
                distance, gap = _way_and_gap(descent, verdict)
                error = error and _sampling_error(descent)
        words = _in_words(whole, verdict, distance, gap * objective.unit, error)
        norm = objective.gradient_norm(start)
        return Diagnosis(distance, error and error.distance, norm, gap * objective.unit, 0.0, words)


def _with_terms(objective: Objective, envelopes: Envelopes, deadline: float) -> Diagnosis:
    """A point comes without multipliers, so the method finds them, at a σ that holds it near."""
    whole, space, start = objective.whole, objective.space, objective.start
    point = space.point(start.states)
    cost = start.cost * objective.unit + envelopes.penalty(point)
    method = AugmentedLagrangian(objective, envelopes, _TOLERANCE)
    descent, verdict = method.descent, Verdict(StopReason.MAX_TIME)
    method.stiffen()
    objective.budget.deadline = deadline
    try:
        for _ in method.steps():
            pass
        verdict = descent.verdict
    except FloatingPointError:
        verdict = Verdict(StopReason.NON_FINITE)
    except OutOfTime:
        pass
    distance = gap = math.inf
    if verdict.reason is StopReason.CONVERGED:
        whole.confirm(space.point(descent.here.states))
        way = space.distance(start.states, space.chord(start.states, descent.here.states))
        if way < _FAR:
            distance, gap = max(way, verdict.distance), max(cost - descent.level[0], 0.0)
        else:
            verdict = Verdict(StopReason.SADDLE)
    words = _in_words(whole, verdict, distance, gap, None)
    if violation := envelopes.violation(point):
        words += f" It violates a constraint by {violation:.1e}."
    gradient = _lagrangians(objective, method.first_envelopes or envelopes.each)
    norm = objective.gradient_norm(start._replace(gradient=gradient))
    return Diagnosis(distance, None, norm, gap, violation, words)


def _lagrangians(objective: Objective, envelopes: list[Envelope]) -> Vector:
    """The gradient at the start, with the multipliers that were found."""
    space, (states, _, gradient) = objective.space, objective.start
    for one in envelopes:
        added = one.values.gradient(space.point(states), one.multiplier)
        gradient = space.from_gradient(states, added) / objective.unit + gradient
    return gradient


def _descend(objective: Objective) -> tuple[Descent, Verdict]:
    """A descent, and a verdict whose distance is finite only if that found the start's minimum."""
    space, start = objective.space, objective.start
    descent, gone = Descent(objective, _TOLERANCE, None), 0.0

    @cache
    def curves_downward() -> bool:
        """Newton's step also fails at an unbounded manifold's origin, but there by rounding."""
        found = descent.elsewhere(objective, start, _TOLERANCE).ask()
        has_no_step = space.geometry.is_bounded and found.distance == math.inf
        return has_no_step or found.reason is StopReason.SADDLE

    try:
        for _ in descent.steps():
            gone = space.distance(start.states, space.chord(start.states, descent.here.states))
            if descent.verdict.reason is StopReason.SADDLE or (gone > _FAR and curves_downward()):
                return descent, Verdict(StopReason.SADDLE)
        if gone < _NEAR or descent.verdict.reason in FAULTS:
            return descent, descent.verdict
        if curves_downward():
            return descent, Verdict(StopReason.SADDLE)
    except FloatingPointError:
        return descent, Verdict(StopReason.NON_FINITE)
    is_found = descent.verdict.reason is StopReason.CONVERGED
    return descent, descent.verdict if is_found else Verdict(descent.verdict.reason)


def _way_and_gap(descent: Descent, verdict: Verdict) -> tuple[float, float]:
    """The distance from the start, and the fall of the cost."""
    space, start, end = descent.space, descent.objective.start, descent.here
    assert verdict.step is not None
    rest = space.carry(end.states, start.states, verdict.step)
    way = space.chord(start.states, end.states) + rest
    distance = max(space.distance(start.states, way), verdict.distance)
    gap = start.cost - end.cost - space.inner(end.states, end.gradient, verdict.step) / 2
    if gap < 100 * descent.noise:  # The gradient tells more than two rounded costs.
        gap = -space.inner(start.states, start.gradient, way) / 2
    return distance, max(0.0, float(gap))


def _sampling_error(descent: Descent) -> _SamplingError | None:
    """Half the difference of two halves' gradients varies as the whole gradient does."""
    objective, here = descent.objective, descent.here
    try:
        halves = objective.whole.halves(objective.space.point(here.states), objective.rng)
        first, second = (objective.on(half).gradient(here.states) for half in halves)
    except FloatingPointError:  # The cost has a value only on all the rows.
        return None
    noise = (first - second) / 2
    solver = descent.check.solver(here, descent.inverse_hessian.for_verdict(here))
    for step, _, correction, _ in solver.solve(noise, _ROUGH_PRODUCTS):
        length = descent.space.distance(here.states, step)
        if descent.space.distance(here.states, correction) <= 1e-3 * length:
            break
    rise = abs(descent.space.inner(here.states, noise, step)) / 2
    return _SamplingError(length, rise * objective.unit)


def _in_words(
    whole: WholeProblem, verdict: Verdict, distance: float, gap: float, error: _SamplingError | None
) -> str:
    reason = verdict.reason
    if reason in (StopReason.STALLED, StopReason.SADDLE) and not math.isfinite(distance):
        return "The point is not near a minimum, or is a saddle. Try it as solve's initial_point."
    if not math.isfinite(distance):
        return f"There is no verdict: {reason.value}. {ADVICE.get(reason, '')}".strip()
    words = (
        f"The point is {describe_distance(distance, whole.geometry.is_bounded)} from a local "
        f"minimum, whose cost is {gap:.1e} lower."
    )
    if error and math.isfinite(error.distance):
        gain = "would gain little" if gap < error.cost else "are worth taking"
        words += (
            f" The sampling error of that minimum is about {error.distance:.0e}, or "
            f"{error.cost:.0e} in the cost, so more steps {gain}."
        )
    return words + f" {FLATS}" * (verdict.doubtful is not None)
