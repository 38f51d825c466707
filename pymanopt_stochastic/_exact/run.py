"""One run of the exact method: its limits, its history and its result."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pymanopt_stochastic._exact.descent import Descent, Step
from pymanopt_stochastic._exact.determinants import steps_over_determinants
from pymanopt_stochastic._exact.objective import Objective, OutOfTime
from pymanopt_stochastic._exact.result import ExactResult, in_words
from pymanopt_stochastic._exact.verdict import Verdict
from pymanopt_stochastic._manifolds.trees import Point
from pymanopt_stochastic._problems.whole import WholeProblem
from pymanopt_stochastic._run.interrupts import Shield
from pymanopt_stochastic._run.loop import Callback, any_stops
from pymanopt_stochastic._run.state import History, Progress, StopReason


@dataclass(frozen=True)
class Limits:
    max_time: float
    max_iterations: float
    min_gradient_norm: float
    min_step_size: float
    max_cost_evaluations: float


@dataclass
class Run:
    whole: WholeProblem
    rng: np.random.Generator
    tolerance: float
    memory: int | None
    limits: Limits
    began: float
    callbacks: Sequence[Callback]
    history: History
    #: The factors whose start was left to chance.
    random_factors: Sequence[int]
    #: The steps so far, those on batches included.
    count: int = 0
    last_step: Step = field(default=Step(0.0, 0.0))

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    def finish(self, start: Point, reason: StopReason | None, log: Any) -> ExactResult:
        """Go on from a point, unless there is already a reason to stop."""
        shield, descent = Shield(), None
        # Overflow is reported as a stop reason, which says more than NumPy's warnings would.
        with np.errstate(all="ignore"), shield.installed():
            try:
                with shield:  # There is no result without a first cost, so Ctrl-C waits for it.
                    objective = Objective(self.whole, start, self.rng)
                    descent = Descent(objective, self.tolerance, self.memory)
                    self._record(descent)
                objective.budget.deadline = self.began + self.limits.max_time
                verdict = Verdict(reason) if reason else self._descend(descent)
            except (KeyboardInterrupt, OutOfTime, FloatingPointError) as stop:
                if descent is None:
                    raise
                verdict = Verdict(_REASONS[type(stop)])
            return self._result(descent, verdict, log)

    def _descend(self, descent: Descent) -> Verdict:
        steps = steps_over_determinants(descent, self.random_factors)
        while not (reason := self._limit(descent)):
            if (step := next(steps, None)) is None:
                return descent.verdict
            self.count, self.last_step = self.count + 1, step
            self._record(descent)
            if self.callbacks and any_stops(self.callbacks, self._progress(descent)):
                return Verdict(StopReason.CALLBACK)
        if reason not in (StopReason.MIN_GRADIENT_NORM, StopReason.MIN_STEP_SIZE):
            return Verdict(reason)
        verdict = descent.ask()  # These two rules suggest a minimum, so check.
        return verdict._replace(reason=reason) if verdict.reason is StopReason.STALLED else verdict

    def _limit(self, descent: Descent) -> StopReason | None:
        limits, objective = self.limits, descent.objective
        if descent.count >= limits.max_iterations:
            return StopReason.MAX_ITERATIONS
        if objective.budget.evaluations >= limits.max_cost_evaluations:
            return StopReason.MAX_COST_EVALUATIONS
        if descent.count and self.last_step.distance < limits.min_step_size:
            return StopReason.MIN_STEP_SIZE
        least = limits.min_gradient_norm
        if least and objective.gradient_norm(descent.path.here) < least:
            return StopReason.MIN_GRADIENT_NORM
        return None

    def _record(self, descent: Descent) -> None:
        if descent.path.is_measured:
            cost = descent.path.here.cost * descent.objective.unit
            self.history._add(self.count, cost, self.seconds)

    def _progress(self, descent: Descent) -> Progress:
        objective, here, is_measured = (
            descent.objective,
            descent.path.here,
            descent.path.is_measured,
        )
        return Progress(
            self.count,
            *self.last_step,
            lambda: objective.space.point(here.states),
            lambda: (here.cost if is_measured else objective.cost(here.states)) * objective.unit,
            lambda: objective.gradient_norm(here),
        )

    def _result(self, descent: Descent, verdict: Verdict, log: Any) -> ExactResult:
        objective, path = descent.objective, descent.path
        path.check(now=True)
        self._record(descent)
        end = path.here if verdict.distance < float("inf") else path.best
        if verdict.distance < float("inf"):
            self.whole.confirm(objective.space.point(end.states))
        seconds = self.seconds
        effort = f"{self.count} iterations, {seconds:.2f} seconds"
        return ExactResult(
            point=objective.space.point(end.states),
            cost=end.cost * objective.unit,
            iterations=self.count,
            stopping_criterion=in_words(verdict, self.tolerance, self.whole, effort),
            time=seconds,
            cost_evaluations=objective.budget.evaluations,
            step_size=self.last_step.distance,
            gradient_norm=objective.gradient_norm(end),
            log=log,
            converged=verdict.reason is StopReason.CONVERGED,
            distance=verdict.distance,
            stop_reason=verdict.reason,
            history=self.history,
        )


_REASONS = {
    KeyboardInterrupt: StopReason.INTERRUPTED,
    OutOfTime: StopReason.MAX_TIME,
    FloatingPointError: StopReason.NON_FINITE,
}
