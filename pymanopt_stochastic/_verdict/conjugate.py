"""Conjugate gradients that keep their directions.

Rounding undoes conjugacy on an ill-conditioned problem, and a Hessian by differences is not quite
symmetric. So conjugacy is enforced against the kept directions, which makes this the full
orthogonalization method. They also give the next right-hand side a head start.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pymanopt_stochastic._geometry.space import Space, States, Vector
from pymanopt_stochastic._problem.objective import Operator

#: The kept directions fill about this many floats. Beyond that they cost more than they save.
_KEPT_FLOATS = 100_000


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
        window = _KEPT_FLOATS // space.size if space.has_dot_product else 1
        window = max(min(window, space.geometry.manifold.dim), 1) if window >= 50 else 1
        self._directions, self._products = np.empty((2, window, space.size))
        #: The inverse of the triangular matrix that holds each direction times each product.
        self._inverse = np.eye(window)
        self._count = 0

    def solve(self, residual: Vector, budget: int) -> Iterator[Iterate]:
        """Ever better solutions of `H s = residual`, with at most `budget` products."""
        space, states, inner = self.space, self.states, self.space.inner
        solution, window = np.zeros(space.size), len(self._directions)
        if count := self._count if self._count < window else 0:
            rates = self._inverse[:count, :count] @ inner(
                states, self._directions[:count], residual
            )
            solution = rates @ self._directions[:count]
            residual = residual - rates @ self._products[:count]
        self._count = count
        for _ in range(budget):
            correction = self.precondition(residual)
            yield (iterate := Iterate(solution, residual, correction))
            direction, product = self._conjugate(correction)
            if not (curvature := inner(states, direction, product)) > 0:
                yield iterate._replace(obstacle=direction)
                return
            rate = inner(states, direction, residual) / curvature
            solution, residual = solution + rate * direction, residual - rate * product
            self._keep(direction / curvature**0.5, product / curvature**0.5)

    def _conjugate(self, vector: Vector) -> tuple[Vector, Vector]:
        states, inner = self.states, self.space.inner
        directions, products = self._directions[: self._count], self._products[: self._count]
        direction = self.space.project(
            states, vector - inner(states, products, vector) @ directions
        )
        product = self.hessian(direction)
        if 0 < self._count < len(self._directions):
            rest = self._inverse[: self._count, : self._count] @ inner(states, directions, product)
            return direction - rest @ directions, product - rest @ products
        return direction, product

    def _keep(self, direction: Vector, product: Vector) -> None:
        """Once the window is full, each direction replaces the oldest."""
        slot = self._count % len(self._directions)
        if slot == self._count:
            overlaps = self.space.inner(self.states, self._products[:slot], direction)
            self._inverse[slot, :slot] = -overlaps @ self._inverse[:slot, :slot]
        self._directions[slot], self._products[slot] = direction, product
        self._count += 1
