"""What all the optimizers share: their options, and the set-up and result of a run."""

import copy
import math
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import numpy as np
import pymanopt
from pymanopt.optimizers.optimizer import Optimizer

from pymanopt_stochastic._checks import check_callback, check_count, check_not_negative
from pymanopt_stochastic._manifolds.geometry import Geometry
from pymanopt_stochastic._manifolds.retractions import RETRACTIONS
from pymanopt_stochastic._manifolds.starts import starting_point
from pymanopt_stochastic._manifolds.trees import Point, describe, shapes
from pymanopt_stochastic._optimizers.rule import FactorwiseRule, Rule
from pymanopt_stochastic._problems.batched import BatchedProblem
from pymanopt_stochastic._problems.batches import Batch, Selection
from pymanopt_stochastic._problems.oracle import Oracle
from pymanopt_stochastic._problems.problem import compiling
from pymanopt_stochastic._problems.sources import Cursor
from pymanopt_stochastic._run.dense_step import DenseStepper
from pymanopt_stochastic._run.loop import Callback, Loop
from pymanopt_stochastic._run.monitor import Monitor, Tolerances, default_interval
from pymanopt_stochastic._run.outcome import Outcome, conclude
from pymanopt_stochastic._run.reporting import logger, progress_bar
from pymanopt_stochastic._run.rollback import Rollback
from pymanopt_stochastic._run.state import State, StochasticResult, StopReason
from pymanopt_stochastic._run.stepper import Stepper
from pymanopt_stochastic._schedules.curvature import Probes
from pymanopt_stochastic._schedules.fixed import Constant, Schedule
from pymanopt_stochastic._schedules.survey import Survey
from pymanopt_stochastic._threads import blas, one_thread

DEFAULT_ITERATIONS = 3000


class StochasticOptimizer(Optimizer):
    """A direction rule on the shared loop. `StochasticGradientDescent` lists the options."""

    def __init__(
        self,
        rule: Rule,
        step_size: float | str | Schedule,
        *,
        retraction: str | None,
        batch_size: int,
        seed: Any,
        callback: Callback | None,
        average: bool = False,
        monitor_every: int | None = None,
        patience: int | None = None,
        plateau_tolerance: float = 1e-4,
        max_iterations: int = DEFAULT_ITERATIONS,
        max_time: float = math.inf,
        min_gradient_norm: float | None = None,
        min_step_size: float | None = None,
        max_cost_evaluations: int | None = None,
        verbosity: int = 2,
        log_verbosity: int = 0,
    ) -> None:
        if retraction not in (None, *RETRACTIONS):
            raise ValueError(
                f"retraction must be 'cayley', 'qr', 'polar' or None, not {retraction!r}."
            )
        check_callback(callback)
        check_not_negative("max_iterations", max_iterations)
        check_not_negative("max_time", max_time)
        check_count("batch_size", batch_size)
        if monitor_every is not None:
            check_count("monitor_every", monitor_every)
        super().__init__(
            max_time=max_time,
            max_iterations=max_iterations,
            min_gradient_norm=min_gradient_norm,
            min_step_size=min_step_size,
            max_cost_evaluations=max_cost_evaluations,
            verbosity=verbosity,
            log_verbosity=log_verbosity,
        )
        self._rule, self._schedule = rule, _as_schedule(step_size)
        self._retraction, self._batch_size, self._average = retraction, batch_size, average
        self._seed, self._callback, self._monitor_every = seed, callback, monitor_every
        self._tolerances = Tolerances(
            patience, plateau_tolerance, min_gradient_norm, min_step_size, max_cost_evaluations
        )

    def run(
        self, problem: pymanopt.Problem, *, initial_point: Point = None, state: State | None = None
    ) -> StochasticResult:
        """Minimise a problem.

        Args:
            problem: A `StochasticProblem`, or a plain `pymanopt.Problem`, each of whose
                gradient calls then counts as one sample.
            initial_point: Where to start. By default, a random point drawn from the seed. On a
                `Product`, None leaves one factor to chance.
            state: An earlier `result.state`, to go on from for `max_iterations` further
                steps. It is left unchanged.
        """
        began = time.perf_counter()
        oracle = BatchedProblem(problem, self._batch_size)
        geometry = Geometry(problem.manifold, self._retraction)
        if state is None:
            rng = np.random.default_rng(self._seed)
            start = starting_point(geometry, initial_point, rng, is_single=oracle.is_single)
            state = State(str(self), start, Cursor(rng))
            is_warm = initial_point is not None
            state.baseline = start if is_warm and self._rule.keeps_best else None
        else:
            self._check_resumable(geometry, initial_point, state)
            start, state, is_warm = state.answer, copy.deepcopy(state), True
        loop = self._loop(oracle, geometry, state, start, is_warm)
        del start

        log_keeper = copy.copy(self)  # Pymanopt's helpers keep the log on the optimizer.
        log_keeper._initialize_log(
            optimizer_parameters={"step_size": self._schedule or "auto", "rule": self._rule}
        )
        callbacks = [logger(log_keeper._add_log_entry)] if self._log_verbosity >= 1 else []
        callbacks += [self._callback] if self._callback else []
        # Overflow is reported as a stop reason, which says more than NumPy's warnings would.
        # The sparse step's matrices are too small for BLAS's threads, so it shares work out itself.
        threads = one_thread(blas()) if loop.stepper.in_place else nullcontext()
        # A callback may change the cost, which compiled code would not follow.
        compiled = nullcontext() if self._callback else compiling(problem)
        with np.errstate(over="ignore", invalid="ignore"), threads, compiled:
            with ExitStack() as stack:
                if self._verbosity >= 2:
                    bar = progress_bar(str(self), self._max_iterations, state.history)
                    callbacks.append(stack.enter_context(bar))
                end = state.iteration + self._max_iterations
                reason = loop.run(end, began + self._max_time, callbacks)
            outcome = conclude(loop, self._final_cost(loop.monitor), reason)
        return self._result(loop, outcome, time.perf_counter() - began, log_keeper._log)

    def _final_cost(self, monitor: Monitor) -> Callable[[Point], float]:
        return monitor.full_cost

    def _warn(self, warning: str) -> None:
        warnings.warn(warning, stacklevel=4)

    def _loop(
        self, oracle: BatchedProblem, geometry: Geometry, state: State, start: Any, is_warm: bool
    ) -> Loop:
        oracle.source.open(state.cursor)
        stepper, probes = self._stepper(oracle, geometry)
        state.iterate = stepper.enter(state.iterate)
        state.average = state.answer if self._average else None
        self._rule.check(oracle, geometry, state.iterate)
        interval = self._monitor_every or default_interval(oracle, self._batch_size)
        monitor = Monitor(self._tolerances, oracle, stepper, state, interval)

        def trial(batch: Batch, rate: float) -> float:
            take = stepper.plan(copy.deepcopy(state.iterate), None, Selection(batch), rate)
            return monitor.cost(take().iterate)

        survey = Survey(
            geometry,
            oracle.source,
            self._batch_size,
            probes,
            lambda: state.iterate,
            is_warm,
            state.iteration + self._max_iterations,
            monitor.cost,
            trial,
        )
        return Loop(
            state,
            oracle.source,
            geometry,
            stepper,
            monitor,
            Rollback(start, state.iteration, in_place=stepper.in_place),
            self._schedule,
            partial(self._rule.automatic_schedule, survey),
            self._batch_size,
        )

    def _stepper(self, oracle: Oracle, geometry: Geometry) -> tuple[Stepper, Probes]:
        rule, loss = self._rule, oracle.sparse_loss
        if (
            loss
            and geometry.factors[0].retraction
            and isinstance(rule, FactorwiseRule)
            and not (self._average or rule.is_dense)
        ):
            # Numba is slow to import.
            from pymanopt_stochastic._sparse.probes import SparseProbes
            from pymanopt_stochastic._sparse.step import SparseStepper

            stepper = SparseStepper(
                loss, geometry, rule.scaling, rule.factor_direction, rule.has_means
            )
            return stepper, SparseProbes(oracle, geometry, loss)
        return DenseStepper(oracle, geometry, rule.direction, rule.has_means), Probes(
            oracle, geometry
        )

    def _result(self, loop: Loop, outcome: Outcome, seconds: float, log: Any) -> StochasticResult:
        state = loop.state
        schedule = self._schedule or state.automatic_schedule
        assert schedule is not None
        message = (
            f"Terminated - {outcome.reason.value} after {state.iteration} iterations, "
            f"{seconds:.2f} seconds."
        )
        if outcome.reason is StopReason.END_OF_STREAM:
            message += loop.source.advice
        if outcome.is_start:
            message += " The run ended above its start, so the result is the start."
        message += " Convergence was not checked: call diagnose(problem, result.point), or solve."
        if self._verbosity >= 1:
            print(message)
        if outcome.warning:
            self._warn(outcome.warning)
        return StochasticResult(
            point=outcome.point,
            cost=outcome.cost,
            iterations=state.iteration,
            stopping_criterion=message,
            time=seconds,
            cost_evaluations=loop.monitor.cost_evaluations + 1,
            step_size=loop.last_step,
            gradient_norm=partial(loop.monitor.oracle.gradient_norm, outcome.point),
            log=log,
            stop_reason=outcome.reason,
            schedule=schedule,
            history=copy.deepcopy(state.history),
            state=state,
        )

    def _check_resumable(self, geometry: Geometry, point: Point, state: State) -> None:
        if not isinstance(state, State):
            raise ValueError(f"state must be the state of a result, not {type(state).__name__}.")
        if point is not None:
            raise ValueError("Give initial_point or state, not both: a state holds its own point.")
        if state.rule != str(self):
            raise ValueError(
                f"This state comes from {state.rule}, so {self} cannot resume it. "
                "Pass the result's point as initial_point."
            )
        if shapes(state.iterate) != shapes([factor.model for factor in geometry.factors]):
            raise ValueError(
                f"This state's point has shape {describe(shapes(state.iterate))}, which does not "
                f"fit '{geometry.manifold}'."
            )


def _as_schedule(step_size: Any) -> Schedule | None:
    if isinstance(step_size, str):
        if step_size != "auto":
            raise ValueError(
                f"step_size must be 'auto', a number or a function of the step, not {step_size!r}."
            )
        return None
    return step_size if callable(step_size) else Constant(step_size)
