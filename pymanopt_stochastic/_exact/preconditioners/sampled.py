"""The inverse of a sample's Hessian, as L-BFGS's first estimate (Byrd et al., 2011).

It sees all that an equalizer cannot, such as ill-conditioned features. But a sample may be too
small for the point, or miss most of it, as some edges of a graph do. So it must earn its place.
"""

from pymanopt_stochastic._arrays import dot
from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._problem.objective import Objective, Operator
from pymanopt_stochastic._problem.row_sample import RowSample
from pymanopt_stochastic._verdict.conjugate import ConjugateGradients

#: Each solve cuts the residual to this share, or takes this many products.
_ACCURACY, _MOST_PRODUCTS = 0.15, 30
#: A sample of so many rows for each of the point's floats is ample, and worth this accuracy.
_AMPLE, _AMPLE_ACCURACY = 20, 0.02
#: The sample must predict a change of the gradient with this share of the equalizer's error.
_EARNED = 0.7


def is_ample(sample: Objective) -> bool:
    rows = sample.batches.rows if isinstance(sample.batches, RowSample) else 0
    return rows >= _AMPLE * sample.space.size


class SampledNewton:
    def __init__(self, sample: Objective, states: States, precondition: Operator) -> None:
        self.states, self._accuracy = states, _AMPLE_ACCURACY if is_ample(sample) else _ACCURACY
        hessian = sample.differences(sample.without_cost(states))
        self._solver = ConjugateGradients(sample.space, states, hessian, precondition)
        #: Whether the sample's Hessian has turned out not to be positive definite.
        self.has_failed = False

    def explains(self, step: Vector, change: Vector) -> bool:
        """Whether it tells how the gradient changed over a step, better than the equalizer."""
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
