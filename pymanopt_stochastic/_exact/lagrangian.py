"""The augmented Lagrangian method, for penalties and constraints. Each round does three things:

1. Take L-BFGS steps on the cost plus the terms' envelopes, until the gradient has fallen somewhat.
   A proximal term keeps them near, since far away the envelopes lie well below the terms.
2. Update the multipliers. L-BFGS keeps its pairs, as that hardly changes the Hessian.
3. Raise σ, if the gap between the terms and their multipliers does not close.

The envelopes are never above the terms, and meet them where that gap is 0. So a minimum of the
smooth problem with no gap is a minimum of the whole, and the usual checks give the verdict.
"""

import math
import operator
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pymanopt_stochastic._exact.descent import FAULTS, Descent, Step
from pymanopt_stochastic._exact.determinants import steps_over_determinants
from pymanopt_stochastic._exact.one_sided import way_down_past_bounds
from pymanopt_stochastic._exact.preconditioners.held import Held
from pymanopt_stochastic._exact.rounds import Round, SigmaRule
from pymanopt_stochastic._exact.term_scales import TermScales
from pymanopt_stochastic._geometry.trees import length
from pymanopt_stochastic._problem.envelopes import Envelope, Envelopes
from pymanopt_stochastic._problem.objective import Objective, Position
from pymanopt_stochastic._run.progress import StopReason
from pymanopt_stochastic._verdict.check import Verdict
from pymanopt_stochastic._verdict.smoothness import depends_on_basis, measure_smoothness

#: A round cuts the gradient to this share. It ends after so many steps, or a quarter of all.
_CUT, _MOST_STEPS = 0.25, 100
#: Its steps end once they are this share of the goal.
_SHORT = 0.01
#: The smooth problem has no minimum at this σ, if a round makes the gap this many times larger.
_RUNAWAY = 10
#: So many verdicts, fresh starts or rounds at the limit of rounding may pass without a gain.
_PATIENCE = 6
#: Where the checks cannot measure the distance, the rounds go on to this share of the tolerance.
_FURTHER = 1e-3
#: At this many times the first σ, the envelopes are near the terms even without multipliers.
_STIFF = 30
#: The checks begin at no more than this stiffness.
_STIFFEST = 1e3


class AugmentedLagrangian:
    def __init__(
        self,
        objective: Objective,
        envelopes: Envelopes,
        tolerance: float,
        memory: int | None = None,
    ) -> None:
        self._envelopes, self._scales = envelopes, TermScales(objective, envelopes)
        self._objective = objective.adding(envelopes)
        self._plain, objective = self._objective.adding(None), self._objective
        try:
            objective.start = objective.at(objective.start.states)
        except FloatingPointError:
            raise ValueError(
                "The gradient of a term's `of` is NaN or infinite at the starting point. `of` "
                "must be smooth. In a Constraint, bound the square of a norm. In a penalty, "
                "return the values themselves, and let GroupL1 or L1 take their norm."
            ) from None
        self.descent, self._space = Descent(objective, tolerance, memory), objective.space
        #: A gap under the first is only rounding, and one under the second is small enough.
        self._floor = 10 * objective.precision
        self._goal = max(tolerance / 2, self._floor)
        #: About how far the rounds to come would move the point, for each unit of the gap.
        self._gain = math.inf
        #: As the rounds first left them, before the checks took the point along any symmetry.
        self.first_envelopes: list[Envelope] = []

    def stiffen(self) -> None:
        """Begin where the envelopes are near the terms, so that a good start is not left."""
        self._envelopes.stiffen(_STIFF)
        self.descent.reevaluate()

    def steps(self) -> Iterator[Step]:
        """Advance the descent, up to its final verdict."""
        descent, plain = self.descent, self._plain
        if depends_on_basis(self._objective, descent.here.states):
            descent.verdict = Verdict(StopReason.DEPENDS_ON_BASIS)
            return
        yield from self._choose_determinants()
        yield from self._steps_to_verdict()
        yield from self._past_one_sided_saddles()
        # The envelopes' own curvature, and its jumps, may hide an error in the cost's gradient.
        if descent.verdict.reason not in FAULTS:
            found = measure_smoothness(plain, plain.at(descent.here.states))
            if found is StopReason.WRONG_GRADIENT:
                descent.verdict = Verdict(found)

    def _steps_to_verdict(self) -> Iterator[Step]:
        descent, objective = self.descent, self._objective
        tries, goal, nearest, saddle = 0, self._goal, math.inf, math.inf
        while tries < _PATIENCE:
            if not self._rest() <= goal:
                yield from self._rounds(goal)
                self.first_envelopes = self.first_envelopes or self._envelopes.each
            yield from descent.zero_tiny_entries()
            self._drop_idle_multipliers()
            verdict, rest, tries = descent.ask(), self._rest(), tries + 1
            if verdict.reason in FAULTS:
                return
            if verdict.lower:
                level = descent.here.cost * objective.unit
                margin = 10 * descent.check.rays(descent.here).rounding * objective.unit
                if rest < math.inf and abs(level - saddle) <= margin:
                    yield from self._rounds(max(self._goal * _FURTHER, self._floor))
                    descent.verdict = self._in_a_valley(verdict.lower, level - margin)
                    return
                if rest < math.inf:
                    tries, saddle = tries * (level >= saddle), level
                    self._envelopes.stiffen(2)
                yield from self._go_on_from(verdict.lower, afresh=rest == math.inf)
            elif rest == math.inf:
                break
            elif verdict.reason is StopReason.CONVERGED:
                descent.verdict = verdict._replace(distance=max(verdict.distance, rest))
                return
            elif verdict.step is None:
                return
            else:
                if verdict.distance < nearest / 2:
                    tries, nearest = 0, verdict.distance
                yield from descent.follow(verdict.step)
                goal = max(goal / 30, self._floor)  # The rounds have been slower than they seemed.
        if rest == math.inf:
            is_breached = self._envelopes.is_breached(self._point(), self._goal)
            descent.verdict = Verdict(StopReason.INFEASIBLE if is_breached else StopReason.STALLED)

    def _drop_idle_multipliers(self) -> None:
        """Where the cost is stationary by itself, the rounds only bring them ever nearer to 0."""
        idle, states = self._envelopes.without_multipliers(), self.descent.here.states
        if not idle.gap(self._point()) and not self._plain.at(states).gradient.any():
            self._envelopes.each = idle.each
            self.descent.reevaluate()

    def _past_one_sided_saddles(self) -> Iterator[Step]:
        """A way down that leads back to a cost seen before was only the envelopes'."""
        descent = self.descent
        seen: list[float] = []
        while descent.verdict.reason is StopReason.CONVERGED:
            level, margin = descent.level
            if any(abs(level - other) <= margin for other in seen):
                return
            if not (lower := way_down_past_bounds(descent, self._envelopes)):
                return
            seen.append(level)
            descent.verdict = Verdict(StopReason.SADDLE)
            yield from self._go_on_from(lower, afresh=False)
            yield from self._steps_to_verdict()

    def _rounds(self, goal: float) -> Iterator[Step]:
        """Until the rounds to come would move the point less than the goal, or the gap stays."""
        descent, envelopes, space = self.descent, self._envelopes, self._space
        self._gain, gap = math.inf, self._gap()
        rule = SigmaRule(gap, envelopes.stiffness, self._floor, self._goal)
        flattest, idle_rounds = math.inf, 0
        # Only where a gap is itself a distance can one under the steps' accuracy be ignored.
        floor = max(self._floor, _SHORT * goal * Held.suits(self._objective))
        while True:
            (start, cost, _), count = descent.here, descent.count
            yield from self._lower(gap, goal)
            moved = space.distance(start, space.chord(start, descent.here.states))
            last = Round(gap, self._gap(), moved, descent.count - count)
            gap, rest = last.gap, last.rest(floor)

            slope = length(descent.here.gradient)
            has_gained = slope <= flattest / 2 or descent.here.cost < cost - 10 * descent.noise
            idle_rounds = 0 if has_gained or gap > goal else idle_rounds + 1
            flattest = min(flattest, slope) if idle_rounds else slope
            if is_hopeless := rule.is_hopeless(envelopes.stiffness):
                if gap > self._goal:
                    return
                rest = goal = gap  # What is left is the terms' own rounding.
            if not (is_hopeless or (rest <= goal and (moved <= goal or idle_rounds >= _PATIENCE))):
                is_slow = rule.needs_more(last, envelopes.stiffness)
                self._update(2 if is_slow else 1, measures=is_slow)
                continue

            # The gap counts in the slopes here. A very large σ would hide the cost's curvature.
            self._update(min(_STIFFEST / envelopes.stiffness, 1), measures=True)
            if self._gap() <= max(goal, 2 * gap):
                self._gain = rest / gap if gap else 1.0
                return
            gap, goal = self._gap(), max(goal, self._floor)
            rule.begin_at(gap)

    def _update(self, factor: float, *, measures: bool) -> None:
        """New multipliers, and σ times a factor. If it `measures`, the slopes are taken anew."""
        self._envelopes.update(self._point())
        self._envelopes.stiffen(factor)
        self._scales.follow(self.descent.here.states, is_due=measures)
        self.descent.reevaluate()

    def _lower(self, gap: float, goal: float) -> Iterator[Step]:
        """One round's steps. Where the cost outruns the envelopes, they restart at a larger σ."""
        descent, envelopes, space = self.descent, self._envelopes, self._space
        most_steps = max(_MOST_STEPS, descent.count // 4)
        for _ in range(2 * _PATIENCE):
            start, sizes, radius = descent.here, space.largest, space.radius(descent.here.states)
            # Gaps are shares of the point's size, and from near the origin it may rightly grow.
            growth = max(map(operator.truediv, sizes, space.reaches(start.states)))
            widest = _RUNAWAY * max(gap, radius * growth)
            with envelopes.tied(space, start.states), suppress(FloatingPointError):
                for step in islice(descent.quasi_newton_steps(_SHORT * goal), most_steps):
                    yield step
                    if not (space.geometry.is_bounded or self._gap() < widest):
                        break
                    if length(descent.here.gradient) <= _CUT * length(start.gradient):
                        return
                else:
                    return
            space.largest = sizes
            envelopes.stiffen(4)
            yield descent.jump(self._objective.at(start.states))
        raise FloatingPointError("The cost falls without end.")

    def _choose_determinants(self) -> Iterator[Step]:
        factors, charts = self._objective.whole.random_factors, self._space.charts
        if any(charts[factor].has_two_components for factor in factors):
            self.stiffen()
            yield from steps_over_determinants(self.descent, factors)
            self.descent.verdict = Verdict(StopReason.STALLED)

    def _go_on_from(self, lower: Position, *, afresh: bool) -> Iterator[Step]:
        """Where the gap would not close, σ and the multipliers have grown past any use."""
        self._gain = math.inf
        if afresh:
            self._envelopes.each = self._envelopes.without_multipliers().each
            self._envelopes.stiffen(_STIFF / self._envelopes.stiffness)
        yield self.descent.jump(self._objective.at(lower.states))

    def _in_a_valley(self, lower: Position, least: float) -> Verdict:
        """The way down from the last such point led to this one, at the same cost.

        So only the envelopes fall there, as they do along a symmetry that turns the multipliers.
        Newton's step cannot tell the distance, so the rounds have gone well past the tolerance.
        """
        here = self.descent.here
        if self._gap() > self._goal or here.cost * self._objective.unit < least:
            return Verdict(StopReason.STALLED)
        way = self._space.chord(here.states, lower.states)
        return Verdict(StopReason.CONVERGED, self._goal, 0 * way, doubtful=way)

    def _point(self) -> object:
        return self._space.point(self.descent.here.states)

    def _gap(self) -> float:
        return self._envelopes.gap(self._point())

    def _rest(self) -> float:
        return math.inf if self._gain == math.inf else self._gain * self._gap()
