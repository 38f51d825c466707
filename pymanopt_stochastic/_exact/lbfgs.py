"""The exact method as a Pymanopt optimizer."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np

from pymanopt_stochastic._checks import check_callback, check_count, check_not_negative
from pymanopt_stochastic._exact.result import ExactResult
from pymanopt_stochastic._exact.solver import ExactSettings, Start, finish
from pymanopt_stochastic._geometry.trees import Point
from pymanopt_stochastic._problem.problem import compiling
from pymanopt_stochastic._problem.whole import WholeProblem
from pymanopt_stochastic._pymanopt import Optimizer, Problem, new_log
from pymanopt_stochastic._run.loop import Run
from pymanopt_stochastic._run.progress import Callback, History


class LBFGS(Optimizer):
    """Riemannian L-BFGS, which says whether it has reached a minimum.

    It needs only gradients. It uses a hand-written Hessian and a preconditioner if the problem has
    them, and otherwise fits a preconditioner of its own. It steps off saddles, and tries both
    determinants of a square Stiefel factor whose start is not given. On a problem with data every
    step reads all the rows, so prefer `solve`, which starts on batches.

    Args:
        memory: The pairs of a step and its change of gradient that are kept. By default 10 for a
            large point, and up to 100 for a small one. They never take more than 512 MiB, unless
            two pairs do.
        tolerance: The distance from a minimum at which the run has converged.
        seed: Fixes the random start and the probes. NumPy's global generator is left alone.
        callback: Called with a `Progress` after every step. Return True to stop.
        max_time: In seconds.
        max_iterations: The most steps.
        min_gradient_norm: Pymanopt's rule to stop, in the units of the cost.
        min_step_size: Stop after a step whose distance is less.
        max_cost_evaluations: The most evaluations of the cost or its derivatives.
        verbosity: 1 prints the verdict, and 2 adds a progress bar to a long run.
        log_verbosity: 1 keeps every point in `result.log`, as Pymanopt does.
    """

    def __init__(
        self,
        *,
        memory: int | None = None,
        tolerance: float = 1e-8,
        seed: Any = None,
        callback: Callback | None = None,
        max_time: float = 600,
        max_iterations: float = math.inf,
        min_gradient_norm: float = 0,
        min_step_size: float = 0,
        max_cost_evaluations: float = math.inf,
        verbosity: int = 2,
        log_verbosity: int = 0,
    ) -> None:
        limits = {
            "max_time": max_time,
            "max_iterations": max_iterations,
            "min_gradient_norm": min_gradient_norm,
            "min_step_size": min_step_size,
            "max_cost_evaluations": max_cost_evaluations,
        }
        for name, value in {"tolerance": tolerance, **limits}.items():
            check_not_negative(name, value)
        if memory is not None:
            check_count("memory", memory)
        check_callback(callback)
        super().__init__(**limits, verbosity=verbosity, log_verbosity=log_verbosity)
        self._settings = ExactSettings(
            tolerance, memory, min_gradient_norm, min_step_size, max_cost_evaluations
        )
        self._seed, self._callback = seed, callback

    def run(self, problem: Problem, *, initial_point: Point = None) -> ExactResult:
        """Minimise a problem. Ctrl-C returns the best point so far.

        Args:
            problem: Any Pymanopt problem, but for one on a stream or a sampler.
            initial_point: Where to start. By default, a random point drawn from the seed. On a
                `Product`, None leaves one factor to chance.
        """
        settings, run, history = self._settings, Run(self._max_time, self._callback), History()
        whole, rng = WholeProblem(problem, initial_point), np.random.default_rng(self._seed)
        start = Start(whole.start(rng))
        log, add_entry = new_log(self, memory=settings.memory, tolerance=settings.tolerance)
        if self._log_verbosity >= 1:
            run.keep_log(add_entry)
        end = self._max_iterations
        bar = run.progress_bar(str(self), end, history, only_if_long=True)
        with compiling(problem), bar if self._verbosity >= 2 else nullcontext():
            result = finish(settings, whole, start, run, history, rng, end=end, log=log)
        if self._verbosity >= 1:
            print(result.stopping_criterion)
        return result
