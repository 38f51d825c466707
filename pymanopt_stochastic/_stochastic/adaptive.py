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
    """Preconditioned stochastic gradient descent, whose step size needs no tuning.

    On a matrix with orthonormal columns the gradient G becomes `G H^(-1/2)`, where H is the running
    mean of `GᵀG`, as in one side of Shampoo. The learning rate is then the angle in radians by
    which each column turns, whatever the scale of the cost. On other manifolds the gradient is
    divided by its running root mean square. On an unbounded one, a step changes the point by about
    0.3 times the rate, relative to its norm. The entries of a Euclidean point are scaled
    separately, so they may be in different units. A gradient over 100 times as large as the recent
    ones is clipped.

    If a run ends at a higher cost than its `initial_point`, it returns that point instead.

    Args:
        step_size: The learning rate: a number, a schedule, or any function of the step t = 0, 1,
            ... `"auto"` is `(1 + t/3) ** -0.5 * (1 - t/T) ** 2`, which reaches 0 after T =
            `max_iterations` steps, and prints as `Annealed`. On a stream, or with no limit on the
            steps, it is `RobbinsMonro(1, delay=10)`. From an `initial_point` near a minimum, or
            when a finished run is resumed, it begins lower.
        momentum: A number such as 0.9 steps along the running mean of the gradient, as the PyTorch
            optimizer does. That needs far fewer steps if the batches' gradients are mostly noise,
            provided that the rate decays. It turns off the sparse step, and needs a manifold with
            `transport`.
        retraction: `"cayley"`, `"qr"` or `"polar"`, for every factor with orthonormal columns:
            Stiefel, Grassmann, rotations and unitary matrices. None uses the manifold's own.
        batch_size: The number of rows in a batch. A stream's batches are used as they come. A cost
            that is not a mean over rows changes with the batch size.
        seed: An integer or a NumPy `Generator`, which makes the run reproducible. NumPy's global
            random state is not changed.
        callback: Called with a `Progress` after every step. Return True to stop.
        **options: As for `StochasticGradientDescent`, such as `max_iterations` (3,000) and
            `average`. With `patience`, the automatic rate decays to 0 before the run stops, which
            may double the number of steps.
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
