"""The seam between a stochastic solver and its two kinds of step, the dense and the sparse."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from pymanopt_stochastic._geometry.product import Geometry
from pymanopt_stochastic._geometry.trees import Point, TangentVector
from pymanopt_stochastic._problem.batches import Batch, Selection


class Step(NamedTuple):
    iterate: Any
    #: What the rule remembers.
    memory: Any
    length: float
    #: Gives the norm of the batch's gradient.
    gradient_norm: Callable[[], float]
    #: Forms the point before the step, until another is taken.
    previous: Callable[[], Point]


class Probe(NamedTuple):
    """One batch's gradient, and the point around which to measure it."""

    geometry: Geometry
    point: Point
    gradient: Callable[[Point], TangentVector]
    #: False where each call of the gradient may be a fresh sample.
    repeatable: bool = True


class Stepper(Protocol):
    """Moves an iterate, which is a point in the form that suits the stepper."""

    #: Whether a step overwrites the iterate that it is given.
    in_place: ClassVar[bool]

    def enter(self, point: Point) -> Any:
        """The iterate for a point."""

    def batch_cost(self, iterate: Any, batch: Batch) -> float: ...

    def plan(self, iterate: Any, memory: Any, batch: Selection, rate: float) -> Callable[[], Step]:
        """Run the user's code, which may fail, and return the rest of the step, which runs none."""

    def probe(self, iterate: Any, batch: Batch) -> Probe:
        """Where to measure a batch's curvature."""

    def summed_gradient_norm(self, iterate: Any, batches: Sequence[Batch]) -> float: ...
