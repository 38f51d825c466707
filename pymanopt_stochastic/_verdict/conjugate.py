"""Preconditioned conjugate gradients that keep their directions.

Rounding undoes conjugacy on an ill-conditioned problem, and a Hessian by differences is not quite
symmetric. The verdict then could not bound the error of Newton's step. So conjugacy is enforced
against the kept directions, which makes this the full orthogonalization method.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._arrays import with_row
from pymanopt_stochastic._geometry.space import Space, States, Vector
from pymanopt_stochastic._problem.objective import Operator

#: The kept directions fill about this many floats. Beyond that they cost more than they save.
_KEPT_FLOATS = 100_000
#: Where fewer than so many fit, only the last is kept.
_FEWEST_KEPT = 50


class Iterate(NamedTuple):
    solution: Vector
    residual: Vector
    #: The preconditioned residual.
    correction: Vector
    #: A direction without positive curvature, which ends the iteration.
    obstacle: Vector | None = None


class ConjugateGradients:
    def __init__(
        self, space: Space, states: States, hessian: Operator, precondition: Operator
    ) -> None:
        self.space, self.states = space, states
        self.hessian, self.precondition = hessian, precondition
        fitting, dimension = space.is_flat * _KEPT_FLOATS // space.size, space.geometry.manifold.dim
        self._window = max(min(fitting, dimension), 1) if fitting >= _FEWEST_KEPT else 1
        self._directions, self._products = space.zeros(self._window), space.zeros(self._window)
        #: The inverse of the triangular matrix that holds each direction times each product.
        self._inverse = np.eye(self._window)
        self._count = 0

    def solve(self, residual: Vector, budget: int) -> Iterator[Iterate]:
        """Ever better solutions of `H s = residual`, with at most `budget` products."""
        space, states, solution = self.space, self.states, self.space.zeros()
        self._count *= self._count < self._window
        if self._count:  # The directions of an earlier solve give this one a head start.
            solution, explained = self._within_kept(residual)
            residual = residual - explained
        for _ in range(budget):
            correction = self.precondition(residual)
            yield (iterate := Iterate(solution, residual, correction))
            direction, product = self._conjugate(correction)
            if not (curvature := space.inner(states, direction, product)) > 0:
                yield iterate._replace(obstacle=direction)
                return
            rate = space.inner(states, direction, residual) / curvature
            solution, residual = solution + direction * rate, residual - product * rate
            self._keep(direction / curvature**0.5, product / curvature**0.5)

    def _within_kept(self, vector: Vector) -> tuple[Vector, Vector]:
        """The solution of `H s = vector` within the kept directions' span, and its product."""
        space, count = self.space, self._count
        directions, products = self._directions[:count], self._products[:count]
        rates = self._inverse[:count, :count] @ space.inners(self.states, directions, vector)
        rates = space.put(rates)
        return rates @ directions, rates @ products

    def _conjugate(self, vector: Vector) -> tuple[Vector, Vector]:
        space, count = self.space, self._count
        if count:
            overlaps = space.inners(self.states, self._products[:count], vector)
            vector = vector - space.put(overlaps) @ self._directions[:count]
        direction = space.project(self.states, vector)
        product = self.hessian(direction)
        if 0 < count < self._window:
            rest, explained = self._within_kept(product)
            return direction - rest, product - explained
        return direction, product

    def _keep(self, direction: Vector, product: Vector) -> None:
        """Once the window is full, each direction replaces the oldest."""
        slot = self._count % self._window
        if 0 < slot == self._count:
            overlaps = self.space.inners(self.states, self._products[:slot], direction)
            self._inverse[slot, :slot] = -overlaps @ self._inverse[:slot, :slot]
        self._directions = with_row(self._directions, slot, direction)
        self._products = with_row(self._products, slot, product)
        self._count += 1
