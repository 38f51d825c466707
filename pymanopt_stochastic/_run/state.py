"""What a run keeps, shows to its callback, and returns."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pymanopt.optimizers.optimizer import OptimizerResult

from pymanopt_stochastic._manifolds.trees import Point
from pymanopt_stochastic._problems.sources import Cursor
from pymanopt_stochastic._schedules.fixed import Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class StopReason(enum.Enum):
    """Why a run ended. Each value is the phrase in `result.stopping_criterion`."""

    CONVERGED = "converged"
    SADDLE = "the cost curves downward here, so this is no minimum"
    STALLED = "no step gains any more"
    FLAT = "the cost is level around this point"
    NOT_SMOOTH = "the cost is nonsmooth here, or noisy"
    DEPENDS_ON_BASIS = "the cost changes with the basis, so it is no function of the subspace"
    WRONG_GRADIENT = "the gradient disagrees with the cost"
    MAX_ITERATIONS = "max iterations reached"
    MAX_TIME = "max time reached"
    MAX_COST_EVALUATIONS = "max cost evals reached"
    MIN_GRADIENT_NORM = "min grad norm reached"
    MIN_STEP_SIZE = "min step_size reached"
    PLATEAU = "the monitored cost reached a plateau"
    END_OF_STREAM = "end of the data stream reached"
    CALLBACK = "stopped by the callback"
    NON_FINITE = "the cost or gradient became non-finite (NaN or infinite)"
    DIVERGED = "the cost ended far above where it started"
    INTERRUPTED = "interrupted from the keyboard"


@dataclass
class History:
    """The monitored cost every so many steps, and the seconds spent on the steps so far."""

    iterations: list[int] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)
    times: list[float] = field(default_factory=list)

    def _add(self, iteration: int, cost: float, seconds: float) -> None:
        if self.iterations[-1:] != [iteration]:
            self.iterations.append(iteration)
            self.costs.append(cost)
            self.times.append(seconds)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the cost against the step. `style` goes to matplotlib's `plot`."""
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.gca()
        ax.plot(self.iterations, self.costs, **style)
        ax.set(xlabel="step", ylabel="cost")
        return ax


@dataclass
class State:
    """All that a run needs to go on. It pickles; its fields are not public."""

    rule: str
    #: The point, in which the first factor may be a FactoredPoint.
    iterate: Any
    cursor: Cursor
    iteration: int = 0
    seconds: float = 0.0
    #: Whatever the direction rule remembers, such as a velocity.
    memory: Any = None
    average: Point = None
    #: The point to return if the run ends above it.
    baseline: Any = None
    automatic_schedule: Schedule | None = None
    history: History = field(default_factory=History)

    @property
    def answer(self) -> Any:
        return self.iterate if self.average is None else self.average


class Progress:
    """What a callback is given after each step.

    Attributes:
        iteration: The steps taken so far, those before a resume included.
        rate: The schedule's value for this step.
        step_size: The norm of this step.
    """

    def __init__(
        self,
        iteration: int,
        rate: float,
        step_size: float,
        point: Callable[[], Point],
        cost: Callable[[], float],
        gradient_norm: Callable[[], float] | None = None,
    ) -> None:
        self.iteration = iteration
        self.rate = rate
        self.step_size = step_size
        self._point, self._cost, self._gradient_norm = point, cost, gradient_norm

    @cached_property
    def gradient_norm(self) -> float:
        """The norm of this step's gradient: its batch's, in a stochastic step."""
        if self._gradient_norm:
            return self._gradient_norm()
        return self.step_size / self.rate if self.rate else 0.0

    @cached_property
    def point(self) -> Point:
        """The point that the run would return now. It is computed when it is first read."""
        return self._point()

    @cached_property
    def cost(self) -> float:
        """The monitored cost at that point. It is computed when it is first read."""
        return self._cost()


@dataclass(kw_only=True)
class StochasticResult(OptimizerResult):
    """Pymanopt's result, with the stop reason as a code, the history, and the state to resume.

    `cost` is the mean of the batches' costs over all the data, which is `problem.cost(point)` for
    a mean over rows. `gradient_norm` is the norm of its gradient, which takes a pass over the data
    when it is first read. `converged` is None, for not checked: `diagnose` checks it. `iterations`
    and `history` include the steps before a resume, and `step_size` is the last step's. `schedule`
    is the one that was used, so it shows what `"auto"` chose.
    """

    stop_reason: StopReason
    schedule: Schedule
    history: History = field(repr=False)
    state: State = field(repr=False)
    converged: None = None

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if name == "gradient_norm" and callable(value):
            self.gradient_norm = value = value()
        return value

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "gradient_norm": self.gradient_norm}
