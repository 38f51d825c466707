"""Three estimates of the inverse Hessian, each built on the one before, and when to renew them.

They are the preconditioner, a sample's Hessian where that earns its place, and L-BFGS's pairs.
"""

from pymanopt_stochastic._exact.pairs import Pairs, affordable_pairs
from pymanopt_stochastic._exact.preconditioner import Preconditioner
from pymanopt_stochastic._exact.sampled import SampledNewton, is_ample
from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._problem.objective import Objective, Operator, Position

#: A preconditioner, and a sample's Hessian, hold within this length of where they were made.
_HOLDS = 0.1
#: A fit on all the rows costs several steps, so it comes after 10, 30, 70, ... of them.
_FIRST_FIT = 10
#: On a curved factor that is not compact, a step of this part of the longest outdates all.
_FAR = 4


class InverseHessian:
    def __init__(self, objective: Objective, memory: int | None) -> None:
        self._space, self._sample = objective.space, objective.sample
        self._preconditioner = Preconditioner(objective)
        self._sampled: SampledNewton | None = None
        self._is_on_trial = False
        self._pairs = Pairs(self._space, affordable_pairs(self._space, memory))
        self._fitted_at: States | None = None
        #: The steps at which the next fit is due, and the next look at the sample.
        self._next_fit, self._next_look = _FIRST_FIT, 0

    @property
    def has_pairs(self) -> bool:
        return bool(self._pairs)

    @property
    def has_scale(self) -> bool:
        """Whether the length of its steps means anything."""
        return bool(self._pairs or self._sampled or self._preconditioner.is_fitted)

    def at(self, states: States) -> Operator:
        first = self._sampled or self._preconditioner.at(states)
        return self._pairs.inverse_hessian(states, first, is_scaled=bool(self._sampled))

    def for_verdict(self, here: Position) -> tuple[Operator, Operator]:
        """The best estimate, and the preconditioner alone.

        The last few pairs of a long run say little about the Hessian, and take time.
        """
        if not self._is_near(self._fitted_at, here):
            self._fit(here)
        preconditioner = self._preconditioner.at(here.states)
        is_stale = self._pairs.has_forgotten and not self._sampled
        return preconditioner if is_stale else self.at(here.states), preconditioner

    def learn(self, start: Position, end: Position, step: Vector) -> None:
        space = self._space
        if not space.geometry.is_bounded and space.longest(start.states, step) < _FAR:
            self._pairs.clear()
            self._next_fit = 0
        self._pairs.carry(start.states, end.states)
        change = end.gradient - space.carry(start.states, end.states, start.gradient)
        self._pairs.add(end.states, space.carry(start.states, end.states, step), change)

    def forget(self) -> None:
        self._pairs.clear()
        self._sampled = None

    def drop_preconditioner(self) -> bool:
        """Go on without one. False if that has been done."""
        self.forget()
        return self._preconditioner.drop()

    def start_afresh(self, here: Position) -> None:
        self.forget()
        if not self._is_near(self._fitted_at, here):
            self._fit(here)

    def refresh(self, here: Position, count: int) -> None:
        """Renew what is due after `count` steps."""
        if count >= self._next_fit:
            self._next_fit = 2 * count + _FIRST_FIT
            self._fit(here)
        if not self._sample:
            return
        if self._sampled and self._sampled.has_failed:
            self._sampled = None
        if self._sampled and self._is_on_trial and self._pairs:
            self._is_on_trial = False
            self._sampled = self._sampled if self._sampled.explains(*self._pairs.newest) else None
        if self._sampled and not self._is_near(self._sampled.states, here):
            self._sampled = self._sample_here(here)
        if count >= self._next_look:
            self._next_look = count + 2 + count // 4
            if not self._is_near(self._fitted_at, here):
                self._fit(here)
            if self._pairs and not self._sampled:
                sampled = self._sample_here(here)
                if sampled.explains(*self._pairs.newest):
                    self.forget()
                    self._sampled = sampled
            elif not count and is_ample(self._sample):  # A blind first step would waste two passes.
                self._sampled, self._is_on_trial = self._sample_here(here), True

    def _fit(self, here: Position) -> None:
        """Where the preconditioner changes much, so has the Hessian, and the pairs are stale."""
        has_moved, self._fitted_at = not self._is_near(self._fitted_at, here), here.states
        if self._preconditioner.fit(here) and has_moved:
            self.forget()

    def _sample_here(self, here: Position) -> SampledNewton:
        assert self._sample
        return SampledNewton(self._sample, here.states, self._preconditioner.at(here.states))

    def _is_near(self, states: States | None, here: Position) -> bool:
        space = self._space
        if states is None:
            return False
        return space.length(here.states, space.chord(here.states, states)) < _HOLDS
