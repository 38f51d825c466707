"""The one loop that every optimizer runs."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pymanopt_stochastic._manifolds.geometry import Geometry
from pymanopt_stochastic._manifolds.trees import Point, as_arrays
from pymanopt_stochastic._problems.sources import Source
from pymanopt_stochastic._run.interrupts import Shield
from pymanopt_stochastic._run.monitor import Monitor
from pymanopt_stochastic._run.rollback import Rollback
from pymanopt_stochastic._run.state import Progress, State, StopReason
from pymanopt_stochastic._run.stepper import Stepper
from pymanopt_stochastic._schedules.fixed import FiniteSchedule, Schedule

Callback = Callable[[Progress], object]

# Step t enters the average with weight (k + 1) / (t + k), so the average weighs the iterates
# like t ** k and forgets the start (Shamir and Zhang's polynomial-decay averaging).
_AVERAGING_POWER = 3


@dataclass
class Loop:
    """One call of `run`. It advances `state` in place."""

    state: State
    source: Source
    geometry: Geometry
    stepper: Stepper
    monitor: Monitor
    rollback: Rollback
    #: The caller's schedule. Without one, `choose` gives each step's from the last step's.
    schedule: Schedule | None
    choose: Callable[[int, Schedule | None], Schedule]
    batch_size: int
    last_rate: float = 0.0
    last_step: float = 0.0
    longest_step: float = 0.0
    last_gradient_norm: Callable[[], float] = float

    def run(self, end: float, deadline: float, callbacks: Sequence[Callback]) -> StopReason:
        if not self.monitor.record():
            raise ValueError("The cost is NaN or infinite at the starting point.")
        if not self.schedule and not self.state.automatic_schedule:
            self.state.automatic_schedule = self.choose(self.state.iteration, None)
        shield = Shield()
        try:
            with shield.installed():
                return self._run(end, deadline, callbacks, shield)
        except KeyboardInterrupt:
            return StopReason.INTERRUPTED
        except FloatingPointError:
            return StopReason.NON_FINITE

    def progress(self) -> Progress:
        iteration, iterate = self.state.iteration, self.state.answer

        def read(function: Callable[[Any], Any]) -> Any:
            if self.stepper.in_place and self.state.iteration != iteration:
                raise RuntimeError("The run has moved on. Read progress inside the callback.")
            return function(iterate)

        point, cost = lambda: read(as_arrays), lambda: read(self.monitor.cost)
        return Progress(
            iteration, self.last_rate, self.last_step, point, cost, self.last_gradient_norm
        )

    def _run(
        self, end: float, deadline: float, callbacks: Sequence[Callback], shield: Shield
    ) -> StopReason:
        state, longest_lately = self.state, 0.0
        at_the_end = StopReason.MAX_ITERATIONS
        while state.iteration < end:
            if time.perf_counter() >= deadline:
                return StopReason.MAX_TIME
            if not self._step(shield):
                return StopReason.END_OF_STREAM
            reason = None
            longest_lately = max(longest_lately, self.last_step)
            if state.iteration % self.monitor.interval == 0:
                reason, longest_lately = self.monitor.check(longest_lately), 0.0
                if reason is StopReason.NON_FINITE:
                    return reason
                self.rollback.keep(state.answer, state.iteration)
            if callbacks and any_stops(callbacks, self.progress()):
                return StopReason.CALLBACK
            schedule = state.automatic_schedule
            if reason is StopReason.PLATEAU and isinstance(schedule, FiniteSchedule):
                # The plateau is the noise of a high rate, so let that fall before stopping.
                if at_the_end is not reason:
                    state.automatic_schedule = schedule = schedule.cut_short(state.iteration)
                    end, at_the_end = min(end, schedule.end), reason
            elif reason:
                return reason
        return at_the_end

    def _step(self, shield: Shield) -> bool:
        """Take a whole step or none of it, and say whether there was a batch."""
        state, began = self.state, time.perf_counter()
        batch = self.source.peek(state.cursor, self.batch_size)
        if batch is None:
            return False
        schedule = self.schedule or self.choose(state.iteration, state.automatic_schedule)
        rate = float(schedule(state.iteration))
        if not 0 <= rate < math.inf:
            raise ValueError(
                f"step_size gave {rate} at step {state.iteration}. "
                "A rate must be finite, and 0 or more."
            )
        rate *= self.source.weight(batch)
        take = self.stepper.plan(state.iterate, state.memory, batch, rate)
        with shield:
            step, average = take(), state.average
            if average is not None:
                state.average = self._averaged(step.iterate)
            state.iterate, state.memory = step.iterate, step.memory
            if not self.schedule:
                state.automatic_schedule = schedule
            self.rollback.previous = step.previous if average is None else lambda: average
            self.last_rate, self.last_step = rate, step.length
            self.last_gradient_norm = step.gradient_norm
            self.longest_step = max(self.longest_step, step.length)
            self.source.advance(state.cursor)
            state.iteration += 1
            state.seconds += time.perf_counter() - began
        return True

    def _averaged(self, point: Point) -> Point:
        if self.state.iteration == 0:
            return point
        weight = (_AVERAGING_POWER + 1) / (self.state.iteration + 1 + _AVERAGING_POWER)
        return self.geometry.move_toward(self.state.average, point, weight)


def any_stops(callbacks: Sequence[Callback], progress: Progress) -> bool:
    """Every callback is called, though an earlier one has asked to stop."""
    answers = [callback(progress) for callback in callbacks]
    return any(answers)
