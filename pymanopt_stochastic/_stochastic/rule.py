"""What an optimizer decides: the direction of a step, and what `step_size="auto"` means."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

from pymanopt_stochastic._geometry.family import Family
from pymanopt_stochastic._geometry.product import Geometry
from pymanopt_stochastic._geometry.trees import Point, TangentVector
from pymanopt_stochastic._problem.batched import BatchedProblem, Sample
from pymanopt_stochastic._sparse.moments import Moments, Scaling
from pymanopt_stochastic._stochastic.schedules.context import RunContext
from pymanopt_stochastic._stochastic.schedules.fixed import Schedule


class Rule(abc.ABC):
    """A rule keeps no state. The run keeps its memory, which is None before the first step."""

    #: Whether a run returns the caller's start if it ends above it.
    keeps_best: ClassVar[bool] = False
    #: Whether it keeps running means of the gradient, which an outlier must not enter.
    has_means: ClassVar[bool] = False
    #: Whether it keeps a vector of the point's size, which rules the sparse step out.
    is_dense: ClassVar[bool] = False

    def check(self, batched: BatchedProblem, geometry: Geometry, point: Point) -> None:  # noqa: B027
        """Raise a ValueError if the rule cannot run on this problem."""

    @abc.abstractmethod
    def direction(
        self, geometry: Geometry, point: Point, sample: Sample, memory: Any
    ) -> tuple[TangentVector, Any]:
        """The direction to step against, and the memory for the next step."""

    @abc.abstractmethod
    def automatic_schedule(
        self, context: RunContext, step: int, current: Schedule | None
    ) -> Schedule:
        """The schedule for this step, given the last step's."""


class FactorwiseRule(Rule):
    """A rule that scales each factor's gradient, and so can take the sparse step.

    On an orthonormal factor it needs only the gradient's small moments. The memory has an entry
    for each factor.
    """

    @abc.abstractmethod
    def scaling(self, moments: Callable[[], Moments], memory: Any) -> tuple[Scaling | None, Any]:
        """The direction on an orthonormal factor, or None for the gradient as it is."""

    @abc.abstractmethod
    def factor_direction(
        self, factor: Family, point: Point, gradient: TangentVector, memory: Any
    ) -> tuple[TangentVector, Any]:
        """The direction on one factor whose gradient is at hand as an array."""

    def direction(
        self, geometry: Geometry, point: Point, sample: Sample, memory: Any
    ) -> tuple[TangentVector, Any]:
        parts = geometry.split(point), geometry.split(sample.gradient)
        memory = memory or [None] * len(geometry.factors)
        scaled = map(self.factor_direction, geometry.factors, *parts, memory)
        directions, memory = zip(*scaled, strict=True)
        return geometry.as_vector(geometry.join(directions)), memory
