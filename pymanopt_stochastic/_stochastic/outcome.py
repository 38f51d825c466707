"""Which point a run returns, and what it must say about it."""

import math
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._geometry.trees import Point, as_arrays, magnitude, tree_map
from pymanopt_stochastic._problem.means import mean_over
from pymanopt_stochastic._run.interrupts import DeferredInterrupt
from pymanopt_stochastic._run.progress import StopReason
from pymanopt_stochastic._stochastic.schedules.fixed import is_finished
from pymanopt_stochastic._stochastic.solver import StochasticSolver

# A run has diverged if its cost tripled or, being negative, halved. Near a cost of 0 any move does
# that, so it must also have taken a real step, and have left its start.
_FAR_ABOVE, _FAR_ABOVE_NEGATIVE = 3, 0.5
_ROUNDING, _NEARBY = 1e-8, 1e-4
# A caller acts on these reasons, so they stand, beside the warning.
_KEPT = (StopReason.INTERRUPTED, StopReason.CALLBACK, StopReason.END_OF_STREAM)


class Outcome(NamedTuple):
    point: Point
    cost: float
    reason: StopReason
    #: What went wrong, and the way out.
    warning: str = ""
    #: Whether the point is the start, because the run found nothing better.
    is_start: bool = False


def conclude(solver: StochasticSolver, reason: StopReason) -> Outcome:
    """Ctrl-C waits, as it would otherwise lose the run."""
    uninterrupted, outcome = DeferredInterrupt(), None
    try:
        with uninterrupted.installed(), uninterrupted:
            last = _last_finite(solver, reason)
            has_gained = _has_gained_on_other_batches(solver)
            outcome = _no_worse(solver, _diagnosed(solver, last, has_gained), has_gained)
            if latest := (batched := solver.monitor.batched).latest():  # A stream may have drifted.
                outcome = outcome._replace(cost=batched.functions.cost(outcome.point, latest))
    except KeyboardInterrupt:
        if outcome is None:
            raise
        return outcome._replace(reason=StopReason.INTERRUPTED)
    return outcome


def _last_finite(solver: StochasticSolver, reason: StopReason) -> Outcome:
    state, cost = solver.state, solver.monitor.full_cost
    if state.history.iterations[-1] != state.iteration:
        solver.monitor.record()
    point = as_arrays(state.answer)
    if math.isfinite(last_cost := float(cost(point))):
        return Outcome(point, last_cost, reason)
    for form in (solver.rollback.previous, solver.rollback.checkpoint):
        if math.isfinite(earlier_cost := float(cost(earlier := form()))):
            state.iterate, state.memory, state.average = earlier, None, None
            return Outcome(earlier, earlier_cost, StopReason.NON_FINITE)
    return Outcome(point, last_cost, StopReason.NON_FINITE)


def _has_gained_on_other_batches(solver: StochasticSolver) -> bool:
    """A start that was fitted to a stream's first batches has the lower cost on those alone."""
    if solver.state.baseline is None or not (batches := solver.source.second_sample()):
        return False
    cost = mean_over(solver.monitor.batched.cost, batches)
    return cost(as_arrays(solver.state.answer)) < cost(solver.state.baseline)


def _has_left(start: Point, point: Point) -> bool:
    return start is None or magnitude(tree_map(np.subtract, start, point)) > _NEARBY * magnitude(
        start
    )


def _diagnosed(solver: StochasticSolver, outcome: Outcome, has_gained: bool) -> Outcome:
    first, last = solver.monitor.first_cost, solver.state.history.costs[-1]
    if outcome.reason is StopReason.NON_FINITE:
        return outcome._replace(
            warning="The cost or gradient became NaN or infinite, so the result is the last finite "
            "point. Check the data and the cost, or give a smaller step_size."
        )
    has_risen = last > first * (_FAR_ABOVE if first > 0 else _FAR_ABOVE_NEGATIVE) and not has_gained
    if (
        has_risen
        and solver.longest_step > _ROUNDING
        and _has_left(start := solver.start, outcome.point)
        # The monitor's sample is noisy, and near 0 any noise is a large share of the cost.
        and (start is None or outcome.cost > solver.monitor.full_cost(start))
    ):
        return outcome._replace(
            reason=outcome.reason if outcome.reason in _KEPT else StopReason.DIVERGED,
            warning=f"The run diverged, or its stream drifted: the cost rose from {first:.3g} to "
            f"{last:.3g}. Check the gradient's sign, or give a smaller step_size.",
        )
    if solver.last_rate and not solver.longest_step:
        return outcome._replace(
            warning="The point never moved: every gradient was 0. If the data is float32 and "
            "tiny, rescale it or use float64."
        )
    return outcome


def _no_worse(solver: StochasticSolver, outcome: Outcome, has_gained: bool) -> Outcome:
    state, cost = solver.state, solver.monitor.full_cost
    start = None if has_gained else state.baseline
    if start is not None and (start_cost := float(cost(start))) < outcome.cost:
        outcome = outcome._replace(point=start, cost=start_cost, is_start=True)
    if is_finished(state.automatic_schedule, state.iteration):
        # A further run begins a schedule of its own, from this result.
        state.baseline = outcome.point
        if outcome.is_start:
            state.iterate, state.average = outcome.point, None
    return outcome
