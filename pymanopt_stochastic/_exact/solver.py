"""The exact method in the run loop: its limits, its history and its result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pymanopt_stochastic._exact.descent import Descent, Step
from pymanopt_stochastic._exact.determinants import steps_over_determinants
from pymanopt_stochastic._exact.lagrangian import AugmentedLagrangian
from pymanopt_stochastic._exact.result import ExactResult, in_words
from pymanopt_stochastic._geometry.trees import Point
from pymanopt_stochastic._problem.envelopes import Envelopes
from pymanopt_stochastic._problem.objective import Objective, first_objective
from pymanopt_stochastic._problem.whole import WholeProblem
from pymanopt_stochastic._run.loop import Run
from pymanopt_stochastic._run.progress import History, Progress, StopReason
from pymanopt_stochastic._verdict.check import Verdict


@dataclass(frozen=True)
class ExactSettings:
    """`LBFGS` describes them."""

    tolerance: float
    memory: int | None = None
    min_gradient_norm: float = 0
    min_step_size: float = 0
    max_cost_evaluations: float = math.inf


def method(
    objective: Objective, envelopes: Envelopes | None, tolerance: float, memory: int | None
) -> tuple[Descent, Iterator[Step]]:
    """The steps, and the descent that holds their state."""
    if envelopes:
        lagrangian = AugmentedLagrangian(objective, envelopes, tolerance, memory)
        return lagrangian.descent, lagrangian.steps()
    descent = Descent(objective, tolerance, memory)
    return descent, steps_over_determinants(descent, objective.whole.random_factors)


class ExactSolver:
    """It goes on from `iteration` steps of another solver."""

    def __init__(
        self,
        settings: ExactSettings,
        objective: Objective,
        run: Run,
        history: History,
        iteration: int,
        envelopes: Envelopes | None,
    ) -> None:
        self._settings, self._run, self._envelopes = settings, run, envelopes
        self._descent, self._steps = method(
            objective, envelopes, settings.tolerance, settings.memory
        )
        self._objective = objective = self._descent.objective
        self._history, self.iteration, self._last_step = history, iteration, Step(0.0, 0.0)
        #: What the checks found at the end, if the run got that far.
        self._verdict: Verdict | None = None
        objective.budget.deadline = run.deadline
        self._record()

    def stop_reason(self) -> StopReason | None:
        settings, descent = self._settings, self._descent
        if self._objective.budget.evaluations >= settings.max_cost_evaluations:
            return StopReason.MAX_COST_EVALUATIONS
        least = settings.min_gradient_norm
        if descent.count and self._last_step.distance < settings.min_step_size:
            reason = StopReason.MIN_STEP_SIZE
        elif least and self._objective.gradient_norm(descent.here) < least:
            reason = StopReason.MIN_GRADIENT_NORM
        else:
            return None
        verdict = descent.ask()  # These two rules suggest a minimum, so check.
        is_stalled = verdict.reason is StopReason.STALLED
        self._verdict = verdict._replace(reason=reason) if is_stalled else verdict
        return self._verdict.reason

    def step(self) -> StopReason | None:
        if (step := next(self._steps, None)) is None:
            self._verdict = self._descent.verdict
            return self._verdict.reason
        self.iteration, self._last_step = self.iteration + 1, step
        self._record()
        return None

    def progress(self) -> Progress:
        objective, here = self._objective, self._descent.here
        return Progress(
            self.iteration,
            *self._last_step,
            lambda: objective.point(here),
            lambda: here.cost * objective.unit,
            lambda: objective.gradient_norm(here),
        )

    def result(self, reason: StopReason, log: Any) -> ExactResult:
        objective, whole = self._objective, self._objective.whole
        verdict = self._verdict or Verdict(reason)
        end = self._descent.here if verdict.distance < math.inf else self._descent.best
        if verdict.distance < math.inf:
            whole.confirm(objective.space.point(end.states))
        point, cost = objective.point(end), end.cost * objective.unit
        violation, multipliers = 0.0, []
        if (envelopes := self._envelopes) is not None:
            multipliers = envelopes.multipliers(objective.space.point(end.states))
        if envelopes:
            if verdict.reason is StopReason.CONVERGED:
                # Entries of an unbounded factor may be tiny beside the others, and yet matter.
                is_even = whole.geometry.is_bounded
                margin = verdict.distance if is_even else 10 * objective.precision
                point = envelopes.exact(objective.space.point(end.states), margin)
            sent = whole.sent(point)
            cost, violation = whole.cost(sent) + envelopes.penalty(sent), envelopes.violation(sent)
        seconds = self._run.seconds
        effort = f"{self.iteration} iterations, {seconds:.2f} seconds"
        return ExactResult(
            point=point,
            cost=cost,
            iterations=self.iteration,
            stopping_criterion=in_words(verdict, self._settings.tolerance, whole, effort),
            time=seconds,
            cost_evaluations=objective.budget.evaluations,
            step_size=self._last_step.distance,
            gradient_norm=objective.gradient_norm(end),
            log=log,
            converged=verdict.reason is StopReason.CONVERGED,
            distance=verdict.distance,
            stop_reason=verdict.reason,
            history=self._history,
            violation=violation,
            multipliers=multipliers,
            _level=self._descent.level,
        )

    def _record(self) -> None:
        objective, here = self._objective, self._descent.here
        cost, norm = here.cost * objective.unit, objective.gradient_norm(here)
        self._history._add(self.iteration, cost, norm, self._run.seconds)


class Start(NamedTuple):
    """Where the exact steps begin, after how many others, and any reason not to take them."""

    point: Point
    iteration: int = 0
    reason: StopReason | None = None


def finish(
    settings: ExactSettings,
    whole: WholeProblem,
    start: Start,
    run: Run,
    history: History,
    rng: np.random.Generator,
    *,
    end: float = math.inf,
    log: Any = None,
    envelopes: Envelopes | None = None,
) -> ExactResult:
    """Take exact steps up to a verdict."""
    reason, solver = start.reason, None
    # Overflow is reported as a stop reason, which says more than NumPy's warnings would.
    with np.errstate(all="ignore"):
        try:
            with run.uninterrupted.installed(), run.uninterrupted:  # A result needs a first cost.
                objective = first_objective(whole, start.point, rng)
                solver = ExactSolver(settings, objective, run, history, start.iteration, envelopes)
        except KeyboardInterrupt:
            if solver is None:
                raise
            reason = StopReason.INTERRUPTED
        return solver.result(reason or run.advance(solver, end), log)
