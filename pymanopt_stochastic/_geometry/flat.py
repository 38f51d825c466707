"""A point that is one array, with the dot product as its metric."""

import math

import numpy as np

from pymanopt_stochastic._arrays import Array, beside, dot, is_complex, namespace
from pymanopt_stochastic._geometry.family import Coordinates, Family, Scaler, State
from pymanopt_stochastic._geometry.trees import Axis, Point, TangentVector, summed
from pymanopt_stochastic._pymanopt import Manifold


class Flat(Family):
    """Its independent pieces each lie along `axis`."""

    is_flat = True

    def __init__(self, manifold: Manifold, axis: Axis) -> None:
        super().__init__(manifold)
        self.axis, self.has_pieces = axis, axis is not None

    def inner(self, point: Point, first: TangentVector, second: TangentVector) -> float:
        return float(dot(first, second))

    def radius(self, point: Point) -> float:
        return self.norm(point, point)

    def random_vector(self, point: Point, rng: np.random.Generator) -> TangentVector:
        """No entry is near 0, so that a probe never misses one."""

        def draw() -> Array:
            entries = beside(point, rng.random(tuple(point.shape)), point.real.dtype) * 2 - 1
            return entries + namespace(point).sign(entries) / 2

        return self.project(point, draw() + 1j * draw() if is_complex(point) else draw())

    def project(self, point: Point, vector: TangentVector) -> TangentVector:
        return vector

    def retract(self, point: Point, vector: TangentVector) -> Point:
        return point + vector

    def transport(self, start: Point, end: Point, vector: TangentVector) -> TangentVector:
        return self.project(end, vector)

    def way(self, point: Point, goal: Point) -> TangentVector:
        return self.riemannian(point, goal - point)

    def riemannian(self, point: Point, gradient: Array) -> TangentVector:
        return self.project(point, gradient)

    def chord(self, state: State, goal: State) -> Coordinates:
        return self.coordinates(state, self.point(goal) - self.point(state))

    def preconditioner(
        self, state: State, probes: list[Coordinates], products: list[Coordinates], usual: float
    ) -> Scaler:
        """One scale for each piece."""
        stack = namespace(state).stack
        before, after = (summed(squares(stack(vs)), self.axis) for vs in (probes, products))
        count = len(probes) * math.prod(state.shape) / math.prod(before.shape)
        scales = fitted_scales(before, after, count, usual)
        return lambda _, coordinates, power: coordinates * (scales if power == 1 else scales**power)


def squares(stack: Array) -> Array:
    """The sum of some stacked arrays' squares, entry by entry."""
    return (abs(stack) ** 2).sum(0)


def fitted_scales(before: Array, after: Array, count: float, usual: float) -> Array:
    """`√(before / after)` for sums of `count` squares, less the spread that chance explains.

    A preconditioner that is only noise slows every step. So the logarithms are shrunk toward their
    mean, as by James and Stein. Where a sum is 0, that mean stands in.
    """
    xp, is_seen = namespace(before), (before > 0) & (after > 0)
    if not (seen := int(is_seen.sum())):
        return xp.full_like(before, usual)
    logarithms = (xp.log(xp.where(is_seen, before, 1)) - xp.log(xp.where(is_seen, after, 1))) / 2
    mean, chance = float(logarithms.sum()) / seen, 1 / max(count - 1, 1)
    deviations = xp.where(is_seen, logarithms - mean, 0)
    trust = 1 - chance / max(float(dot(deviations, deviations)) / seen, chance)
    return xp.exp(mean + trust * deviations)
