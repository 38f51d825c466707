"""The inverse of a sample's Hessian, as a preconditioner (Byrd et al., 2011).

It sees all that a diagonal one cannot, such as ill-conditioned features. But a sample may be too
small for the point, or miss most of it, as some edges of a graph do. So it must earn its place.
"""

from pymanopt_stochastic._arrays import dot
from pymanopt_stochastic._exact.preconditioners.base import Pair, Preconditioner
from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._problem.objective import Objective, Operator, Position
from pymanopt_stochastic._problem.row_sample import RowSample
from pymanopt_stochastic._verdict.conjugate import ConjugateGradients

#: Each solve cuts the residual to this share, or takes this many products.
_ACCURACY, _MOST_PRODUCTS = 0.15, 30
#: A sample of so many rows for each of the point's floats is ample, and worth this accuracy.
_AMPLE, _AMPLE_ACCURACY = 20, 0.02
#: The sample must predict a change of the gradient with this share of the other's error.
_EARNED = 0.7


class Sampled(Preconditioner):
    """The fallback serves while the sample does not, and preconditions the sample's solves."""

    def __init__(self, sample: Objective, fallback: Preconditioner) -> None:
        super().__init__(sample)
        self._fallback, self._next_look, self._is_on_trial = fallback, 0, False
        self._newton: _SampledNewton | None = None

    @property
    def has_scale(self) -> bool:
        return self.is_newton or self._fallback.has_scale

    @property
    def is_newton(self) -> bool:
        return self._newton is not None

    @property
    def linear(self) -> Preconditioner:
        return self._fallback

    def at(self, states: States) -> Operator:
        return self._newton or self._fallback.at(states)

    def refresh(self, here: Position, steps: int, newest: Pair | None) -> bool:
        if has_changed := self._fallback.refresh(here, steps, newest):
            self.doubt()
        self._review(here, newest)
        if steps < self._next_look:
            return has_changed
        self._next_look = steps + 2 + steps // 4
        has_changed |= self.move_to(here)
        if not steps and _is_ample(self.objective):  # A blind first step would waste two passes.
            self._newton, self._is_on_trial = self._newton_at(here), True
        elif newest and not (has_changed or self._newton):
            newton = self._newton_at(here)
            if has_changed := newton.explains(*newest):
                self._newton = newton
        return has_changed

    def move_to(self, here: Position) -> bool:
        if has_changed := self._fallback.move_to(here):
            self.doubt()
        return has_changed

    def doubt(self) -> None:
        self._newton = None

    def outdate(self) -> None:
        self._fallback.outdate()

    def _review(self, here: Position, newest: Pair | None) -> None:
        """Drop a Hessian that has failed, and renew one that the point has left behind."""
        if not (newton := self._newton):
            return
        has_failed = newton.has_failed
        if self._is_on_trial and newest and not has_failed:
            self._is_on_trial, has_failed = False, not newton.explains(*newest)
        if has_failed:
            self.doubt()
        elif not self.holds_at(here, newton.states):
            self._newton = self._newton_at(here)

    def _newton_at(self, here: Position) -> "_SampledNewton":
        return _SampledNewton(self.objective, here.states, self._fallback.at(here.states))


def _is_ample(sample: Objective) -> bool:
    rows = sample.batches.rows if isinstance(sample.batches, RowSample) else 0
    return rows >= _AMPLE * sample.space.size


class _SampledNewton:
    def __init__(self, sample: Objective, states: States, precondition: Operator) -> None:
        self.states, self._accuracy = states, _AMPLE_ACCURACY if _is_ample(sample) else _ACCURACY
        hessian = sample.differences(sample.without_cost(states))
        self._solver = ConjugateGradients(sample.space, states, hessian, precondition)
        #: Whether the sample's Hessian has turned out not to be positive definite.
        self.has_failed = False

    def explains(self, step: Vector, change: Vector) -> bool:
        """Whether it tells how the gradient changed over a step, better than its fallback."""
        solver, space = self._solver, self._solver.space
        step, change = (space.project(self.states, vector) for vector in (step, change))
        error, guess = solver.hessian(step) - change, solver.precondition(change)
        ours = dot(error, solver.precondition(error)) / dot(change, guess)
        theirs = 1 - dot(guess, step) ** 2 / (dot(guess, guess) * dot(step, step))
        return ours < _EARNED**2 * theirs

    def __call__(self, vector: Vector) -> Vector:
        solver = self._solver
        vector = solver.space.project(self.states, vector)
        first = solver.precondition(vector)
        for iterate in solver.solve(vector, _MOST_PRODUCTS):
            if dot(iterate.residual, iterate.correction) <= self._accuracy**2 * dot(vector, first):
                break
        self.has_failed |= iterate.obstacle is not None
        return iterate.solution if dot(iterate.solution, vector) > 0 else first
