"""`solve`'s first phase. Steps on batches may only save time, so they give way wherever they fail.

A fault of the cost's own will show again on all the rows.
"""

import math
from contextlib import nullcontext, suppress

import numpy as np

from pymanopt_stochastic._exact.solver import Start
from pymanopt_stochastic._geometry.trees import Point, as_arrays
from pymanopt_stochastic._problem.additive import on_trial
from pymanopt_stochastic._problem.batched import BatchedProblem
from pymanopt_stochastic._problem.sources import Cursor
from pymanopt_stochastic._problem.whole import WholeProblem
from pymanopt_stochastic._run.loop import Run
from pymanopt_stochastic._run.progress import History, StopReason
from pymanopt_stochastic._stochastic.adaptive import AdaptiveRule
from pymanopt_stochastic._stochastic.solver import Settings, StochasticSolver
from pymanopt_stochastic._stochastic.state import State
from pymanopt_stochastic._threads import blas, one_thread

#: The start reads the data about this often, in at most this many steps, on batches within these
#: sizes. It only has to find the right valley: beyond that, exact steps gain more.
_PASSES, _MOST_STEPS, _BATCH_SIZES = 2, 140, (64, 512)


def start_on_batches(
    whole: WholeProblem,
    point: Point,
    run: Run,
    history: History,
    rng: np.random.Generator,
    most_steps: float,
) -> Start:
    rows = whole.source.rows_to_batch
    batch_size = min(max(rows // _MOST_STEPS, _BATCH_SIZES[0]), _BATCH_SIZES[1])
    if rows <= batch_size or not most_steps:
        return Start(point)
    state = State("solve", point, Cursor(rng), history=history)
    try:
        whole.all_rows(point)  # If the cost is refused, that comes first.
        if whole.is_mean and not whole.takes_batches(point):
            return Start(point)
        with on_trial():
            reason, has_gained = _adaptive_steps(whole, state, batch_size, run, most_steps)
            end = state.iterate if whole.home is not None else as_arrays(state.iterate)
            if reason in (StopReason.INTERRUPTED, StopReason.CALLBACK):
                return Start(end if has_gained else point, state.iteration, reason)
            # The batches may have had another cost, such as a smaller sum beside the same penalty.
            if has_gained:
                is_alike = whole.looks_like_a_mean(end)
                before = math.inf if is_alike else whole.cost(point)
                has_gained = -math.inf < whole.cost(end) < before
        return Start(end if has_gained else point, state.iteration)
    except KeyboardInterrupt:
        return Start(point, state.iteration, StopReason.INTERRUPTED)
    finally:
        history._forget(state.iteration)  # The exact method gives the cost on all the rows there.


def _adaptive_steps(
    whole: WholeProblem, state: State, batch_size: int, run: Run, most_steps: float
) -> tuple[StopReason, bool]:
    """Why they ended, and whether they lowered the cost of a sample."""
    batches = whole.batches_in_a_pass(batch_size, touches_point=not whole.sparse_loss)
    end = min(math.ceil(_PASSES * batches), _MOST_STEPS, most_steps)
    problem = BatchedProblem(whole.problem, state.iterate, batch_size)
    settings = Settings(AdaptiveRule(), batch_size)
    is_warm = len(whole.random_factors) < len(whole.geometry.factors)
    solver = _Forgiving(settings, problem, state, run, end=end, is_warm=is_warm)
    with one_thread(blas()) if solver.stepper.in_place else nullcontext():
        try:
            solver.begin()
        except Exception:
            return StopReason.NON_FINITE, False
        reason = run.advance(solver, end)
        with suppress(Exception):
            return reason, solver.monitor.cost(state.iterate) <= solver.monitor.first_cost
    return reason, False


class _Forgiving(StochasticSolver):
    """A batch on which the cost fails ends the steps. An error in a callback is still raised."""

    def step(self) -> StopReason | None:
        try:
            return super().step()
        except Exception:
            return StopReason.NON_FINITE
