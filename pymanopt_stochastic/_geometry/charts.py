"""Coordinates on one factor, in which the exact solver does its linear algebra.

A chart keeps a point as a *state*, and a tangent vector as *coordinates*. In the general chart
they are Pymanopt's own. In a flat chart the metric is the dot product, and a vector keeps its
coordinates from one point to the next, so that a whole history of vectors is one matrix.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pymanopt_stochastic._geometry.trees import Point, TangentVector, length, tree_map

if TYPE_CHECKING:
    from pymanopt_stochastic._geometry.general import Family

State = Any
Coordinates = Any
#: `(state, coordinates, power)`, times that power of an estimate of the inverse Hessian.
Equalizer = Callable[[State, Coordinates, float], Coordinates]


class Chart:
    #: Whether the metric is the dot product of coordinates.
    has_dot_product = False
    #: Whether coordinates change when a vector is carried to another point.
    needs_transport = True
    #: Whether its equalizer is more than one number.
    has_pieces = False
    #: Whether a state is an array whose entries are the coordinates, and may have any size.
    is_entrywise = False
    #: Whether a state is a real square matrix, or a stack of them, of either determinant.
    has_two_components = False

    def __init__(self, family: "Family") -> None:
        self.family = family

    def enter(self, point: Point) -> State:
        return point

    def point(self, state: State) -> Point:
        return state

    def coordinates(self, state: State, vector: TangentVector) -> Coordinates:
        return vector

    def vector(self, state: State, coordinates: Coordinates) -> TangentVector:
        return coordinates

    def gradient(self, state: State, gradient: TangentVector) -> Coordinates:
        """The coordinates of Pymanopt's Riemannian gradient."""
        return self.coordinates(state, gradient)

    def to_gradient(self, state: State, coordinates: Coordinates) -> TangentVector:
        return self.vector(state, coordinates)

    def move(self, state: State, step: Coordinates) -> State:
        return self.family.retract(state, self.vector(state, step))

    def way(self, state: State, goal: State) -> Coordinates:
        return self.coordinates(state, self.family.way(self.point(state), self.point(goal)))

    def project(self, state: State, coordinates: Coordinates) -> Coordinates:
        return self.family.project(state, coordinates)

    def random(self, state: State, rng: np.random.Generator) -> Coordinates:
        """A tangent vector whose entries have a size of about 1."""
        scale = math.sqrt(self.family.manifold.dim)
        return tree_map(lambda part: scale * part, self.family.random_vector(state, rng))

    def inner(self, state: State, first: Coordinates, second: Coordinates) -> float:
        return float(np.real(self.family.manifold.inner_product(state, first, second)))

    def norm(self, state: State, coordinates: Coordinates) -> float:
        return self.family.norm(state, coordinates)

    def radius(self, state: State) -> float:
        """The norm of a step that changes the point by about its own size."""
        return self.family.radius(state)

    def longest(self, state: State) -> float:
        """The longest step. More would wrap around a compact factor."""
        return self.radius(state) if self.family.is_bounded else math.inf

    def is_at_edge(self, state: State) -> bool:
        """Whether rounding can no longer tell the point from one that is off the manifold."""
        return False

    def distance(self, state: State, step: Coordinates, radius: float) -> float:
        """How far a step goes: in radians on a compact factor, and else relative to its size."""
        return self.norm(state, step) / (1 if self.family.is_bounded else radius)

    def equivalent(self, state: State, rng: np.random.Generator) -> State:
        """Another state that must have the same cost, if there is one."""
        return state

    def around(self, state: State) -> "Chart":
        """The chart, with the same states, in which a cost is smooth around this one."""
        return self

    def without_symmetry(self, state: State, gradient: Coordinates, noise: float) -> "Chart":
        """A chart that leaves out what a cost ignores, going by its gradient at a random state."""
        return self

    def equalizer(
        self, state: State, probes: list[Coordinates], products: list[Coordinates], usual: float
    ) -> Equalizer:
        """Fitted to probes and their Hessian products. `usual` serves where these are zero."""
        before, after = (
            math.hypot(*(self.norm(state, v) for v in vs)) for vs in (probes, products)
        )
        scale = before / after if after else usual
        return lambda _, coordinates, power: tree_map(lambda v: v * scale**power, coordinates)


class FlatChart(Chart):
    """For a point that is one array. Its independent pieces each lie along `axis`."""

    has_dot_product, needs_transport = True, False

    def __init__(self, family: "Family", axis: int | tuple[int, ...] | None) -> None:
        super().__init__(family)
        self.axis, self.has_pieces = axis, axis is not None
        self.is_entrywise = axis == () and not family.is_bounded

    def way(self, state: State, goal: State) -> Coordinates:
        return self.coordinates(state, self.point(goal) - self.point(state))

    def random(self, state: State, rng: np.random.Generator) -> Coordinates:
        """No entry is near 0, so that a probe never misses one."""

        def draw() -> np.ndarray:
            entries = rng.uniform(-1, 1, state.shape)
            return entries + np.copysign(0.5, entries)

        return self.project(state, draw() + 1j * draw() if np.iscomplexobj(state) else draw())

    def inner(self, state: State, first: Coordinates, second: Coordinates) -> float:
        return float(np.vdot(first, second).real)

    def norm(self, state: State, coordinates: Coordinates) -> float:
        return length(coordinates)

    def equalizer(
        self, state: State, probes: list[Coordinates], products: list[Coordinates], usual: float
    ) -> Equalizer:
        before, after = (squares(vs).sum(self.axis, keepdims=True) for vs in (probes, products))
        scales = fitted_scales(before, after, len(probes) * state.size / before.size, usual)
        return lambda _, coordinates, power: coordinates * scales**power


def squares(arrays: Any) -> np.ndarray:
    return np.sum(np.abs(arrays) ** 2, axis=0)


def fitted_scales(before: np.ndarray, after: np.ndarray, count: float, usual: float) -> np.ndarray:
    """`√(before / after)` for sums of `count` squares, less the spread that chance explains.

    A preconditioner that is only noise slows every step. So the logarithms are shrunk toward their
    mean, as by James and Stein.
    """
    is_seen = (before > 0) & (after > 0)
    if not is_seen.any():
        return np.full(before.shape, usual)
    logarithms = (np.log(before[is_seen]) - np.log(after[is_seen])) / 2
    mean, chance = logarithms.mean(), 1 / max(count - 1, 1)
    trust = 1 - chance / max(logarithms.var(), chance)
    scales = np.full(before.shape, math.exp(mean))
    scales[is_seen] = np.exp(mean + trust * (logarithms - mean))
    return scales
