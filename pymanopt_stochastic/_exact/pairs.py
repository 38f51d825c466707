"""L-BFGS's estimate of the inverse Hessian, from steps s and the gradient's changes y.

With the pairs as the rows of S and Y, R the upper triangle of SYᵀ and D its diagonal, the two-loop
recursion is (Byrd, Nocedal and Schnabel, 1994)

    a = R⁻¹ S g        r = γ M (g - Yᵀa)        H g = r + Sᵀ R⁻ᵀ (D a - Y r)

where M is a preconditioner. This form is a few matrix products, whatever the number of pairs.
"""

import numpy as np

from pymanopt_stochastic._geometry.space import Space, States, Vector
from pymanopt_stochastic._problem.objective import Operator

#: The most bytes that the pairs take, unless even two pairs take more.
MEMORY_BUDGET = 2**29
#: Small problems keep more pairs, up to about this many floats, as these cost them little.
_CHEAP_FLOATS = 40_000
_FEWEST, _MOST = 10, 100


def affordable_pairs(space: Space, wanted: int | None) -> int:
    if wanted is None:
        is_cheap = space.has_dot_product and not space.needs_transport
        wanted = min(max(_CHEAP_FLOATS // space.size, _FEWEST), _MOST) if is_cheap else _FEWEST
    return min(wanted, max(MEMORY_BUDGET // (16 * space.size), 2))


class Pairs:
    """The newest pair overwrites the oldest."""

    def __init__(self, space: Space, capacity: int) -> None:
        self._space, self._capacity = space, capacity
        self._steps, self._changes = np.empty((2, capacity, space.size))
        self.clear()

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def clear(self) -> None:
        self._added = 0
        #: R⁻¹, with its rows and columns in the order of the slots, and D.
        self._inverse, self._diagonal = np.zeros(2 * [self._capacity]), np.zeros(self._capacity)

    def add(self, states: States, step: Vector, change: Vector) -> None:
        """A pair without positive curvature would spoil the estimate, and is left out."""
        inner = self._space.inner
        if not (curvature := inner(states, step, change)) > 0:
            return
        slot = self._added % self._capacity
        self._added += 1
        self._steps[slot], self._changes[slot], self._diagonal[slot] = step, change, curvature
        inverse = self._inverse[: len(self), : len(self)]
        inverse[slot] = 0
        inverse[:, slot] = 0
        inverse[:, slot] = inverse @ inner(states, self._steps[: len(self)], change) / -curvature
        inverse[slot, slot] = 1 / curvature

    def carry(self, start: States, end: States) -> None:
        if self._space.needs_transport:
            for row in (*self._steps[: len(self)], *self._changes[: len(self)]):
                row[:] = self._space.carry(start, end, row)

    @property
    def has_forgotten(self) -> bool:
        return self._added > self._capacity

    @property
    def newest(self) -> tuple[Vector, Vector]:
        slot = (self._added - 1) % self._capacity
        return self._steps[slot], self._changes[slot]

    def inverse_hessian(
        self, states: States, precondition: Operator, *, is_scaled: bool
    ) -> Operator:
        if not (count := len(self)):
            return lambda gradient: self._space.project(states, precondition(gradient))
        inner, project = self._space.inner, self._space.project
        steps, changes = self._steps[:count], self._changes[:count]
        inverse, diagonal = self._inverse[:count, :count], self._diagonal[:count]
        step, change = self.newest
        scale = 1.0
        if not is_scaled:
            scale = inner(states, step, change) / inner(states, change, precondition(change))

        def apply(gradient: Vector) -> Vector:
            weights = inverse @ inner(states, steps, gradient)
            first = scale * precondition(gradient - weights @ changes)
            weights = (diagonal * weights - inner(states, changes, first)) @ inverse
            return project(states, first + weights @ steps)

        return apply
