"""Watching the cost every so many steps, and the stopping rules that need more than one batch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pymanopt_stochastic._checks import check_count, check_not_negative
from pymanopt_stochastic._geometry.trees import as_arrays
from pymanopt_stochastic._problem.batched import BatchedProblem
from pymanopt_stochastic._problem.batches import count_rows
from pymanopt_stochastic._problem.means import mean_over
from pymanopt_stochastic._run.progress import StopReason
from pymanopt_stochastic._run.stepper import Stepper
from pymanopt_stochastic._stochastic.state import State


@dataclass(frozen=True)
class Tolerances:
    """When to stop early. None turns a rule off."""

    patience: int | None = None
    plateau_tolerance: float = 0.0
    min_gradient_norm: float | None = None
    min_step_size: float | None = None
    max_cost_evaluations: int | None = None

    def __post_init__(self) -> None:
        if self.patience is not None:
            check_count("patience", self.patience)
        check_not_negative("plateau_tolerance", self.plateau_tolerance)


@dataclass
class Monitor:
    tolerances: Tolerances
    batched: BatchedProblem
    stepper: Stepper
    state: State
    #: The steps between two evaluations.
    interval: int
    cost_evaluations: int = 0
    first_cost: float = math.nan
    #: Gives the norm of the last step's gradient.
    batch_norm: Callable[[], float] = partial(float, "nan")

    def cost(self, iterate: Any) -> float:
        """The cost on the monitored sample."""
        return mean_over(self.stepper.batch_cost, self.batched.monitored)(iterate)

    def full_cost(self, point: Any) -> float:
        """The mean of the batches' costs. The sparse step's kernels are faster than SciPy."""
        return self.batched.full_cost(point, self.stepper.batch_cost)

    def record(self) -> bool:
        """Add the cost to the history, and say whether it is finite."""
        cost = self.cost(self.state.answer)
        if not self.cost_evaluations:
            self.first_cost = cost
        self.cost_evaluations += 1
        if not math.isfinite(cost):
            return False
        self.state.history._add(self.state.iteration, cost, self.batch_norm(), self.state.seconds)
        return True

    def check(self, longest_step: float) -> StopReason | None:
        """Record the cost, and apply the rules. `longest_step` is since the last check."""
        limits = self.tolerances
        if not self.record():
            raise FloatingPointError("The cost is NaN or infinite.")
        if limits.patience and self._on_plateau(limits.patience):
            return StopReason.PLATEAU
        if limits.min_gradient_norm and self._gradient_norm() < limits.min_gradient_norm:
            return StopReason.MIN_GRADIENT_NORM
        if limits.min_step_size and longest_step < limits.min_step_size:
            return StopReason.MIN_STEP_SIZE
        if limits.max_cost_evaluations and self.cost_evaluations >= limits.max_cost_evaluations:
            return StopReason.MAX_COST_EVALUATIONS
        return None

    def _on_plateau(self, patience: int) -> bool:
        """The gain is relative to the whole descent, so scaling or shifting the cost is moot."""
        costs = self.state.history.costs
        if len(costs) <= patience:
            return False
        before, lately = min(costs[:-patience]), min(costs[-patience:])
        return before - lately <= self.tolerances.plateau_tolerance * (costs[0] - before)

    def _gradient_norm(self) -> float:
        """A plain problem's gradient may be a sample, and one lucky sample must not end a run."""
        point, calls = as_arrays(self.state.answer), 1 if self.batched.has_data else 10
        return max(self.batched.gradient_norm(point) for _ in range(calls))


def default_interval(batched: BatchedProblem, batch_size: int) -> int:
    """Seldom enough that monitoring reads at most half as many rows as training does."""
    return max(50, 2 * sum(map(count_rows, batched.monitored)) // batch_size)
