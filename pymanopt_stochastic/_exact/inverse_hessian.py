"""L-BFGS's estimate of the inverse Hessian: its pairs, on top of a preconditioner."""

from pymanopt_stochastic._exact.pairs import Pairs, affordable_pairs
from pymanopt_stochastic._exact.preconditioners.base import Given, Preconditioner
from pymanopt_stochastic._exact.preconditioners.fitted import Fitted
from pymanopt_stochastic._exact.preconditioners.held import Held
from pymanopt_stochastic._exact.preconditioners.sampled import Sampled
from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._problem.objective import Objective, Operator, Position
from pymanopt_stochastic._pymanopt import has_preconditioner

#: On a curved factor that is not compact, a step of this part of the longest outdates all.
_FAR = 4


class InverseHessian:
    def __init__(self, objective: Objective, memory: int | None) -> None:
        self._objective, self._space, self._may_fit = objective, objective.space, True
        self._preconditioner = _choose(objective, may_fit=True)
        self._pairs = Pairs(self._space, affordable_pairs(self._space, memory))

    @property
    def has_pairs(self) -> bool:
        return bool(self._pairs)

    @property
    def has_scale(self) -> bool:
        """Whether the length of its steps means anything."""
        return self.has_pairs or self._preconditioner.has_scale

    def at(self, states: States) -> Operator:
        first = self._preconditioner
        return self._pairs.inverse_hessian(states, first.at(states), is_scaled=first.is_newton)

    def for_verdict(self, here: Position) -> tuple[Operator, Operator]:
        """The best estimate, and a simpler one.

        The last few pairs of a long run say little about the Hessian, and take time.
        """
        if self._preconditioner.move_to(here):
            self._pairs.clear()
        simpler = self._preconditioner.linear.at(here.states)
        is_stale = self._pairs.has_forgotten and not self._preconditioner.is_newton
        return simpler if is_stale else self.at(here.states), simpler

    def refresh(self, here: Position, steps: int) -> None:
        if self._preconditioner.refresh(here, steps, self._pairs.newest if self._pairs else None):
            self._pairs.clear()

    def learn(self, start: Position, end: Position, step: Vector) -> None:
        space = self._space
        if not space.geometry.is_bounded and space.longest(start.states, step) < _FAR:
            self._pairs.clear()
            self._preconditioner.outdate()
        self._pairs.carry(start.states, end.states)
        change = end.gradient - space.carry(start.states, end.states, start.gradient)
        self._pairs.add(end.states, space.carry(start.states, end.states, step), change)

    def start_afresh(self, here: Position) -> None:
        self._pairs.clear()
        self._preconditioner.doubt()
        self._preconditioner.move_to(here)

    def stop_fitting(self) -> bool:
        """Go on without a fitted preconditioner. False if that has been done."""
        might_fit, self._may_fit = self._may_fit, False
        self._preconditioner = _choose(self._objective, may_fit=False)
        self._pairs.clear()
        return might_fit


def _choose(objective: Objective, *, may_fit: bool) -> Preconditioner:
    charts, kind = objective.space.charts, Preconditioner
    if has_preconditioner(objective.whole.problem):
        kind = Given
    elif may_fit and Held.suits(objective):
        kind = Held
    elif may_fit and (len(charts) > 1 or charts[0].has_pieces):
        kind = Fitted
    return Sampled(objective.sample, kind(objective)) if objective.sample else kind(objective)
