"""A stochastic step: a batch, a rate from the schedule, and the rule's direction."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pymanopt_stochastic._geometry.trees import Point, as_arrays
from pymanopt_stochastic._problem.batched import BatchedProblem
from pymanopt_stochastic._run.loop import Run
from pymanopt_stochastic._run.progress import Progress, StopReason
from pymanopt_stochastic._run.stepper import Step, Stepper
from pymanopt_stochastic._stochastic.dense_step import DenseStepper
from pymanopt_stochastic._stochastic.monitor import Monitor, Tolerances, default_interval
from pymanopt_stochastic._stochastic.rollback import Rollback
from pymanopt_stochastic._stochastic.rule import FactorwiseRule, Rule
from pymanopt_stochastic._stochastic.schedules.context import RunContext
from pymanopt_stochastic._stochastic.schedules.fixed import FiniteSchedule, Schedule
from pymanopt_stochastic._stochastic.state import State

# Step t enters the average with weight (k + 1) / (t + k), so the average weighs the iterates
# like t ** k and forgets the start (Shamir and Zhang's polynomial-decay averaging).
_AVERAGING_POWER = 3


@dataclass(frozen=True)
class Settings:
    """`StochasticGradientDescent` describes them."""

    rule: Rule
    batch_size: int
    #: None leaves it to the rule.
    schedule: Schedule | None = None
    retraction: str | None = None
    average: bool = False
    monitor_every: int | None = None
    tolerances: Tolerances = Tolerances()


class StochasticSolver:
    """It advances `state` in place, for a run that is to end at step `end`.

    A start `is_warm` if it came from the caller, and so may be good already.
    """

    def __init__(
        self,
        settings: Settings,
        problem: BatchedProblem,
        state: State,
        run: Run,
        *,
        end: float,
        is_warm: bool,
    ) -> None:
        self.settings, self.source, self.state = settings, problem.source, state
        self._uninterrupted, self._geometry = run.uninterrupted, problem.geometry
        self.source.open(state.cursor)
        self.stepper = _stepper(settings, problem)
        self.rollback = Rollback(state.answer, state.iteration, in_place=self.stepper.in_place)
        #: A warm start. A random one is not kept, since any sound run improves on it.
        self.start = as_arrays(state.answer) if is_warm else None
        state.iterate = self.stepper.enter(state.iterate)
        state.memory = problem.sent(state.memory)
        state.average = problem.sent(state.answer) if settings.average else None
        settings.rule.check(problem, problem.geometry, state.iterate)
        interval = settings.monitor_every or default_interval(problem, settings.batch_size)
        self.monitor = Monitor(settings.tolerances, problem, self.stepper, state, interval)
        self._context = RunContext(
            problem.geometry,
            self.source,
            settings.batch_size,
            self.stepper,
            lambda: state.iterate,
            is_warm,
            end,
            self.monitor.cost,
        )
        self.last_rate = self.last_step = self.longest_step = self._longest_lately = 0.0
        #: A reason to stop that the monitor has found, and the step from which it holds.
        self._ending: tuple[StopReason, float] | None = None

    @property
    def iteration(self) -> int:
        return self.state.iteration

    def begin(self) -> None:
        """Evaluate the start, and choose a schedule if none is given."""
        if not self.monitor.record():
            raise ValueError("The cost is NaN or infinite at the starting point.")
        if not (self.settings.schedule or self.state.automatic_schedule):
            self.state.automatic_schedule = self._schedule()

    def stop_reason(self) -> StopReason | None:
        return self._ending[0] if self._ending and self.iteration >= self._ending[1] else None

    def step(self) -> StopReason | None:
        """Ctrl-C and errors leave a whole step or none of it."""
        state, began = self.state, time.perf_counter()
        if (batch := self.source.peek(state.cursor, self.settings.batch_size)) is None:
            return StopReason.END_OF_STREAM
        schedule = self._schedule()
        if not 0 <= (rate := float(schedule(state.iteration))) < math.inf:
            raise ValueError(
                f"step_size gave {rate} at step {state.iteration}. "
                "A rate must be finite, and 0 or more."
            )
        rate *= self.source.weight(batch)
        take = self.stepper.plan(state.iterate, state.memory, batch, rate)
        with self._uninterrupted:
            self._accept(take(), rate, schedule)
            state.seconds += time.perf_counter() - began
        if state.iteration % self.monitor.interval == 0:
            self._watch()
        return None

    def progress(self) -> Progress:
        iteration, iterate = self.iteration, self.state.answer

        def read(function: Callable[[Any], Any]) -> Any:
            if self.stepper.in_place and self.iteration != iteration:
                raise RuntimeError(
                    "The run has taken more steps since. Read progress.point and progress.cost "
                    "inside the callback."
                )
            return function(iterate)

        point, cost = partial(read, as_arrays), partial(read, self.monitor.cost)
        return Progress(
            iteration, self.last_rate, self.last_step, point, cost, self.monitor.batch_norm
        )

    def _schedule(self) -> Schedule:
        settings, state = self.settings, self.state
        return settings.schedule or settings.rule.automatic_schedule(
            self._context, state.iteration, state.automatic_schedule
        )

    def _accept(self, step: Step, rate: float, schedule: Schedule) -> None:
        state, average = self.state, self.state.average
        if average is not None:
            state.average = self._averaged(step.iterate)
        state.iterate, state.memory = step.iterate, step.memory
        if not self.settings.schedule:
            state.automatic_schedule = schedule
        self.rollback.previous = step.previous if average is None else lambda: average
        self.last_rate, self.last_step, self.monitor.batch_norm = (
            rate,
            step.length,
            step.gradient_norm,
        )
        self.longest_step = max(self.longest_step, step.length)
        self._longest_lately = max(self._longest_lately, step.length)
        self.source.advance(state.cursor)
        state.iteration += 1

    def _averaged(self, point: Point) -> Point:
        if self.iteration == 0:
            return point
        weight = (_AVERAGING_POWER + 1) / (self.iteration + 1 + _AVERAGING_POWER)
        return self._geometry.move_toward(self.state.average, point, weight)

    def _watch(self) -> None:
        state, schedule = self.state, self.state.automatic_schedule
        reason, self._longest_lately = self.monitor.check(self._longest_lately), 0.0
        self.rollback.keep(state.answer, state.iteration)
        if reason is StopReason.PLATEAU and isinstance(schedule, FiniteSchedule):
            # The plateau is the noise of a high rate, so let that fall before stopping.
            if not self._ending:
                state.automatic_schedule = schedule = schedule.cut_short(state.iteration)
                self._ending = reason, min(schedule.end, self._context.end)
        elif reason:
            self._ending = reason, state.iteration


def _stepper(settings: Settings, problem: BatchedProblem) -> Stepper:
    rule, loss, geometry = settings.rule, problem.sparse_loss, problem.geometry
    if (
        loss
        and geometry.factors[0].retraction
        and isinstance(rule, FactorwiseRule)
        and not (settings.average or rule.is_dense)
    ):
        from pymanopt_stochastic._sparse.step import SparseStepper  # Numba is slow to import.

        return SparseStepper(loss, geometry, rule.scaling, rule.factor_direction, rule.has_means)
    return DenseStepper(problem, geometry, rule.direction, rule.has_means)
