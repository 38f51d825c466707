"""The exact method, from top to bottom.

Take L-BFGS steps until the next one would be shorter than the tolerance, or none gains anything.
Then ask for a verdict. If that is not yet a minimum, it gives Newton's step or a way down from a
saddle: take it, and go on. Give up when nothing has improved since the last verdict.

Where derivatives cannot confirm a minimum, the steps give two more pieces of evidence: they must
have come to rest, and a few from nearby must lead no lower.
"""

import math
import operator
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._arrays import dot
from pymanopt_stochastic._exact.inverse_hessian import InverseHessian
from pymanopt_stochastic._exact.line_search import search_line
from pymanopt_stochastic._geometry.space import Vector
from pymanopt_stochastic._problem.objective import NO_VALUE, Objective, Position
from pymanopt_stochastic._run.progress import StopReason
from pymanopt_stochastic._verdict.check import MinimumCheck, Verdict
from pymanopt_stochastic._verdict.smoothness import FalseSymmetry, jumps_along

#: The distance of a first step, which has no curvature to go by.
_FIRST_STEP = 0.1
#: The steps that may pass without a gain in the cost, or a quarter of all if that is more.
_PATIENCE = 50
#: The Hessian products that each part of a verdict may take, or twice the steps if that is more.
_PRODUCTS = 10_000
#: A verdict is due once a step would be this share of the tolerance, as steps fall short.
_SHORT = 0.3
#: A degenerate point is left by this length, for so many steps, to see if they lead lower.
_RESTART_LENGTH, _RESTART_STEPS = 0.1, 10
#: The last steps to a minimum go no further than this, with a fall that shows under this share of
#: the least curvature that differences resolve.
_DRIFT, _LEVEL = 0.1, 0.01
#: Faults of the problem, which no step can mend.
FAULTS = StopReason.WRONG_GRADIENT, StopReason.DEPENDS_ON_BASIS


class Step(NamedTuple):
    #: The multiple of the direction that was taken, and how far that went.
    rate: float
    distance: float


class Descent:
    here: Position

    def __init__(self, objective: Objective, tolerance: float, memory: int | None) -> None:
        self.objective, self.space, self.tolerance = objective, objective.space, tolerance
        self._memory, self.count, self.verdict = memory, 0, Verdict(StopReason.STALLED)
        #: Each step's fall, in the cost's own units, and then its length on each factor.
        self._trail: list[list[float]] = []
        self._start_at(objective.start)

    @property
    def noise(self) -> float:
        """Costs this near each other cannot be told apart."""
        return self.check.cost_noise + self.objective.rounding(self.here.cost)

    @property
    def level(self) -> tuple[float, float]:
        """The cost at a minimum, in its own units, and by how much that of its copy may differ."""
        margin = self.noise
        if self.verdict.reason is StopReason.CONVERGED and self.check.is_measured:
            rays = self.check.rays(self.here)
            margin = rays.rounding + rays.steepness * self.space.size * self.verdict.distance**2
        return self.here.cost * self.objective.unit, 10 * margin * self.objective.unit

    def steps(self) -> Iterator[Step]:
        """Advance `here`, up to the final `verdict`."""
        yield from self._steps_to_verdict()
        if aligned := self._in_a_better_basis():
            self._start_at(aligned)
            yield from self._steps_to_verdict()

    def _steps_to_verdict(self) -> Iterator[Step]:
        short, last_cost, last_slope = _SHORT * self.tolerance, math.inf, math.inf
        while True:
            yield from self.quasi_newton_steps(short)
            yield from self.zero_tiny_entries()
            verdict = self.ask()
            if verdict.reason in (StopReason.CONVERGED, StopReason.FLAT, *FAULTS):
                return
            if verdict.lower:
                yield self.jump(verdict.lower)
                if verdict.lower.cost * self.objective.unit < last_cost:
                    last_cost, last_slope = verdict.lower.cost * self.objective.unit, math.inf
                    continue
                return
            here, unit = self.here, self.objective.unit
            slope = self.space.length(here.states, here.gradient) * unit
            has_gained = (here.cost + self.noise) * unit < last_cost or slope < last_slope / 2
            # A preconditioner that is fitted to a flat direction blows up its rounding errors.
            is_plainer = verdict.is_blocked and self.inverse_hessian.stop_fitting()
            if not (has_gained or is_plainer):
                if verdict.step is not None and jumps_along(self.objective, here, verdict.step):
                    self.verdict = Verdict(StopReason.NOT_SMOOTH)
                return
            last_cost, last_slope = here.cost * unit, min(slope, last_slope)
            if verdict.step is not None:
                yield from self.follow(verdict.step)
            if verdict.distance == math.inf:
                short /= 100

    def ask(self) -> Verdict:
        objective, here = self.objective, self.here
        if objective.adapt_charts(here.states) | objective.adapt_unit(here):
            self._start_at(here := objective.at(here.states))
        budget = max(_PRODUCTS, 2 * self.count)
        try:
            self.verdict = self.check(here, self.inverse_hessian.for_verdict(here), budget)
        except FalseSymmetry:
            objective.drop_symmetries()
            self._start_at(objective.at(here.states))
            return self.ask()
        if self.verdict.doubtful is not None:
            if self._has_drifted():
                self.verdict = Verdict(StopReason.FLAT)
            elif lower := self._restart(self.verdict):
                self.verdict = Verdict(StopReason.SADDLE, lower=lower)
        return self.verdict

    def jump(self, there: Position) -> Step:
        """Go on from a lower position, to which nothing that was learned need apply."""
        here, self.count = self.here, self.count + 1
        self._start_at(there)
        self.space.note_sizes(there.states)
        chord = self.space.chord(here.states, there.states)
        return Step(1.0, self._note(here, chord, here.cost - there.cost))

    def reevaluate(self) -> None:
        """The objective has changed, but its Hessian so little that the pairs still serve."""
        self.here = self.best = self.objective.at(self.here.states)

    def follow(self, direction: Vector) -> Iterator[Step]:
        """One step along a direction, unless it gains nothing."""
        here = self.here
        if rate := self._follow(direction):
            yield self._stepped(here, direction, rate)

    def elsewhere(self, objective: Objective, start: Position, tolerance: float) -> "Descent":
        """Another descent, which leaves this one as it is."""
        return Descent(objective.starting_at(start), tolerance, self._memory)

    def settle(
        self, objective: Objective, start: Position, tolerance: float, most_steps: int | None = None
    ) -> Position:
        """The lowest position of a descent from elsewhere, with no verdict."""
        trial = self.elsewhere(objective, start, tolerance)
        with suppress(FloatingPointError):
            for _ in islice(trial.quasi_newton_steps(_SHORT * tolerance), most_steps):
                pass
        return trial.best

    def _start_at(self, start: Position) -> None:
        objective = self.objective
        self.here = self.best = start
        self.check = MinimumCheck(objective, self.tolerance)
        self.inverse_hessian = InverseHessian(objective, self._memory)
        self._started_at = self.count

    def quasi_newton_steps(self, short: float) -> Iterator[Step]:
        inverse_hessian = self.inverse_hessian
        gained_at, lowest, flattest = self.count, self.best.cost, math.inf
        while self.count - gained_at < max(_PATIENCE, self.count // 4):
            here = self.here
            inverse_hessian.refresh(here, self.count - self._started_at)
            direction = -inverse_hessian.at(here.states)(here.gradient)
            distance = self.space.distance(here.states, direction)
            if self.space.least_sizes is not None:
                distance = max(distance, self.space.length(here.states, direction))
            if not distance or (inverse_hessian.has_scale and distance <= short):
                return
            if not inverse_hessian.has_scale:
                direction = direction * (_FIRST_STEP / distance)
            if rate := self._follow(direction):
                yield self._stepped(here, direction, rate)
            elif inverse_hessian.has_pairs and distance > math.sqrt(self.objective.precision):
                inverse_hessian.start_afresh(self.here)
            else:
                return
            slope = dot(self.here.gradient, self.here.gradient)
            # A cost that tends to 0 has no noise, so it shows a gain on however short a step.
            has_moved = rate and rate * distance > short
            if (has_moved and self.best.cost < lowest - self.noise) or slope < flattest / 4:
                gained_at, lowest, flattest = self.count, self.best.cost, min(slope, flattest)

    def _follow(self, direction: Vector) -> float | None:
        """Step along a direction, and return the multiple taken. None if nothing gains."""
        if not (found := search_line(self.objective, self.here, direction, self.noise)):
            return None
        assert found.position
        self._arrive(found.position)
        return found.rate

    def _arrive(self, there: Position) -> None:
        self.here = there
        if there.cost <= self.best.cost + self.noise:
            self.best = there

    def zero_tiny_entries(self) -> Iterator[Step]:
        """Steps toward an entry of 0 never end, if the cost falls to 0 with it."""
        objective, here = self.objective, self.here
        entries, reaches = self.space.entries(here.states)
        step = -entries * (abs(entries) < max(self.tolerance, objective.spacing) * reaches)
        if step.any() and (there := objective.step(here, step)) and abs(there.cost) < here.cost / 2:
            self._arrive(there)
            yield self._stepped(here, step, 1.0)

    def _in_a_better_basis(self) -> Position | None:
        """A verdict in doubt may be due to rounding, which the basis of a subspace can spread."""
        verdict, objective, states = self.verdict, self.objective, self.here.states
        is_clear = verdict.reason is StopReason.CONVERGED and verdict.doubtful is None
        if is_clear or verdict.reason in FAULTS or not any(c.has_bases for c in self.space.charts):
            return None
        try:
            product = objective.differences(self.here)(self.space.random(states, objective.rng))
            aligned = [c.aligned(s, part) for c, s, part in self.space.each(states, product)]
            return None if all(map(operator.is_, aligned, states)) else objective.at(aligned)
        except FloatingPointError:
            return None

    def _has_drifted(self) -> bool:
        """Whether the last steps went far and gained nothing, as they do toward an infimum."""
        steepness = self.check.rays(self.here).steepness
        least = _LEVEL * self.objective.spacing * steepness * self.objective.unit
        sizes = self.space.sizes(self.here.states)
        trail = np.reshape(self._trail[::-1], (-1, 1 + len(sizes)))
        falls, distances = (
            trail[:, 0].cumsum(),
            np.linalg.norm(trail[:, 1:] / sizes, axis=1).cumsum(),
        )
        return bool(((distances > _DRIFT) & (falls <= least * np.minimum(distances, 1) ** 2)).any())

    def _restart(self, verdict: Verdict) -> Position | None:
        """A way down from a degenerate point may be curved or narrow, so that rays miss it.

        A point near the origin has no size to go by, so it is left at the run's largest size too.
        """
        assert verdict.doubtful is not None
        assert verdict.step is not None
        objective, here = self.objective, self.here
        # Within the tolerance the cost may well be lower.
        fall = abs(self.space.inner(here.states, here.gradient, verdict.step))
        level = here.cost - 10 * (fall + self.check.rays(here).rounding)
        own = self.space.length(here.states, verdict.doubtful)
        widest = self.space.widest_length(here.states, verdict.doubtful)
        for length in [own, widest] if widest < _RESTART_LENGTH * own else [own]:
            with suppress(*NO_VALUE):
                if start := objective.step(here, verdict.doubtful * (_RESTART_LENGTH / length)):
                    end = self.settle(objective, start, self.tolerance, _RESTART_STEPS)
                    if end.cost < level:
                        return end
        return None

    def _stepped(self, start: Position, direction: Vector, rate: float) -> Step:
        space, step = self.space, rate * direction
        self.count += 1
        space.note_sizes(self.here.states)
        self.inverse_hessian.learn(start, self.here, step)
        # Slopes tell a fall that the cost's rounding hides.
        by_slope = abs(space.inner(start.states, start.gradient, step)) / 2
        fall = max(by_slope, start.cost - self.here.cost - self.noise)
        return Step(rate, self._note(start, step, fall))

    def _note(self, start: Position, step: Vector, fall: float) -> float:
        """Add a step to the trail, and give its distance."""
        distances, sizes = self.space.distances(start.states, step), self.space.sizes(start.states)
        self._trail.append([fall * self.objective.unit, *map(operator.mul, distances, sizes)])
        return math.hypot(*distances)
