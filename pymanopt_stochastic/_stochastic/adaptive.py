"""Stochastic gradient descent, preconditioned by the gradient's second moment.

Each family of manifolds has its own form of that, which `scaling.py` chooses.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from pymanopt_stochastic._checks import check_fraction
from pymanopt_stochastic._geometry.family import Family
from pymanopt_stochastic._geometry.product import Geometry
from pymanopt_stochastic._geometry.trees import Point, TangentVector
from pymanopt_stochastic._problem.batched import BatchedProblem
from pymanopt_stochastic._run.progress import Callback
from pymanopt_stochastic._sparse.moments import Moments, Scaling, adaptive_scaling
from pymanopt_stochastic._stochastic.optimizer import StochasticOptimizer
from pymanopt_stochastic._stochastic.rule import FactorwiseRule
from pymanopt_stochastic._stochastic.scaling import scaled, scaled_mean
from pymanopt_stochastic._stochastic.schedules.annealed import in_radians
from pymanopt_stochastic._stochastic.schedules.context import RunContext
from pymanopt_stochastic._stochastic.schedules.fixed import Schedule


@dataclass(frozen=True)
class AdaptiveRule(FactorwiseRule):
    keeps_best: ClassVar[bool] = True
    has_means: ClassVar[bool] = True

    def scaling(self, moments: Callable[[], Moments], memory: Any) -> tuple[Scaling, Any]:
        return adaptive_scaling(moments(), memory)

    def factor_direction(
        self, factor: Family, point: Point, gradient: TangentVector, memory: Any
    ) -> tuple[TangentVector, Any]:
        return scaled(factor, point, gradient, memory)

    def automatic_schedule(
        self, context: RunContext, step: int, current: Schedule | None
    ) -> Schedule:
        return in_radians(context, step, current)


@dataclass(frozen=True)
class SmoothedRule(AdaptiveRule):
    momentum: float
    is_dense: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_fraction("momentum", self.momentum)

    def check(self, batched: BatchedProblem, geometry: Geometry, point: Point) -> None:
        geometry.require_transport(point, "AdaptiveSGD's momentum")

    def factor_direction(
        self, factor: Family, point: Point, gradient: TangentVector, memory: Any
    ) -> tuple[TangentVector, Any]:
        return scaled_mean(factor, point, gradient, self.momentum, memory)


class AdaptiveSGD(StochasticOptimizer):
    """Stochastic gradient descent that turns every direction at the same pace, and needs no tuning.

    On a factor with orthonormal columns the gradient g becomes `g H^(-1/2)`, where H is the running
    mean of `gᵀg`. So the rate is in radians, whatever the scale of the cost or of each column.
    Any other factor changes by about the rate, or by 0.3 of that times its own size if it is
    unbounded. The entries of a Euclidean factor may each be in a unit of their own. A run never
    returns a point of higher cost than its `initial_point`.

    Args:
        step_size: A schedule, which is any function of the step t = 0, 1, ...; a number, for a
            constant rate; or `"auto"`. That is `(1 + t/3) ** -0.5 * (1 - t/T) ** 2` for a run of
            T = `max_iterations` steps, and a Robbins-Monro schedule on a stream. From a good
            `initial_point` it begins low.
        momentum: A number such as 0.9 steps along the gradient's running mean, as the PyTorch
            optimizer does. That needs far fewer steps where each batch is mostly noise, at a rate
            that must end low. It rules out the sparse step.
        retraction: `"cayley"`, `"qr"` or `"polar"` for every Stiefel or Grassmann factor, or
            None for the manifold's own.
        batch_size: Samples in a step. A stream's batches are used as they come. A cost that couples
            rows changes with it: to keep such a cost whole, give the number of rows.
        seed: Fixes the random start and the batches. NumPy's global generator is left alone.
        callback: Called with a `Progress` after every step. Return True to stop.
        **options: As for `StochasticGradientDescent`, such as `max_iterations` (3,000).
    """

    def __init__(
        self,
        step_size: float | str | Schedule = "auto",
        *,
        momentum: float | None = None,
        retraction: str | None = None,
        batch_size: int = 64,
        seed: Any = None,
        callback: Callback | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            AdaptiveRule() if momentum is None else SmoothedRule(momentum),
            step_size,
            retraction=retraction,
            batch_size=batch_size,
            seed=seed,
            callback=callback,
            **options,
        )
