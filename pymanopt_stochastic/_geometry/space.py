"""The tangent spaces of all the factors as one, in which a vector is a flat array of doubles.

Vectors lie where the point does, on the host or on a device.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pymanopt_stochastic._arrays import Array, as_array, beside, dot, is_complex, namespace
from pymanopt_stochastic._geometry.family import Coordinates, Family, State
from pymanopt_stochastic._geometry.product import Geometry
from pymanopt_stochastic._geometry.trees import (
    Point,
    TangentVector,
    has_complex,
    leaves,
    length,
    tree_map,
)

#: One chart's state for each factor.
States = Sequence[State]
Vector = Any

# A factor that is not compact is measured against its own size, which fails at the origin. These
# are shares of the largest size that it has had, or of 1.
#: Below this it counts as zero, and is measured against that largest size.
_ORIGIN = 1e-12
#: Short steps are shares of at least this, so that they stay above the cost's rounding.
_LEAST_REACH = 1e-4
#: Beyond this size, squares would soon overflow.
_HUGE = 1e100


class _Slot(NamedTuple):
    """Where one array of a tangent vector lies in a flat one."""

    where: slice
    shape: tuple[int, ...]
    dtype: Any
    #: The type of double precision that holds it.
    wide: Any


class Space:
    def __init__(self, geometry: Geometry, point: Point) -> None:
        self.geometry, self.charts = geometry, [factor.chart() for factor in geometry.factors]
        self.is_flat = all(chart.is_flat for chart in self.charts)
        self._is_in_radians = geometry.is_bounded and self.is_flat
        zeros = list(geometry.split(geometry.zero_vector(point)))
        self.xp = xp = namespace(next(leaves(zeros)))
        #: The floats in a vector.
        self.size, self._slots = 0, []
        for array in leaves(zeros):
            start, wide = self.size, xp.complex128 if is_complex(array) else xp.float64
            self.size += math.prod(array.shape) * (1 + is_complex(array))
            self._slots.append(_Slot(slice(start, self.size), array.shape, array.dtype, wide))
        self._model = beside(array, np.zeros(0))
        self._containers = tree_map(lambda _: None, zeros)
        #: Whether each factor's vector is one array of doubles. Most are, and take the short ways.
        self._is_simple = all(part is None for part in self._containers) and all(
            slot.dtype == xp.float64 for slot in self._slots
        )
        #: The shape of a vector, if it is just one such array.
        self._shape = array.shape if self._is_simple and len(self.charts) == 1 else None
        #: The largest size that each factor has had, or 1.
        self.largest = [1.0] * len(self.charts)
        #: If given, each entry is measured against its own size, or this if that is more.
        self.least_sizes: Vector | None = None

    def put(self, array: np.ndarray) -> Array:
        """An array of the host, where the vectors are."""
        return beside(self._model, array)

    def zeros(self, *rows: int) -> Vector:
        shape, model = (*rows, self.size), self._model
        return self.xp.zeros(shape, dtype=model.dtype, device=getattr(model, "device", None))

    def flatten(self, parts: Sequence[Coordinates]) -> Vector:
        if self._shape:
            return parts[0].ravel()
        if self._is_simple:
            flat = [part.ravel() for part in parts]
        else:
            arrays = zip(leaves(parts), self._slots, strict=True)
            flat = [beside(a, a, slot.wide).ravel().view(self.xp.float64) for a, slot in arrays]
        return flat[0] if len(flat) == 1 else self.xp.concat(flat)

    def split(self, vector: Vector) -> list[Coordinates]:
        if self._shape:
            return [vector.reshape(self._shape)]
        if self._is_simple:
            return [vector[slot.where].reshape(slot.shape) for slot in self._slots]
        arrays = (
            beside(vector, self._viewed(vector[slot.where], slot.wide), slot.dtype).reshape(
                slot.shape
            )
            for slot in self._slots
        )
        return tree_map(lambda _: next(arrays), self._containers)

    def _viewed(self, floats: Vector, dtype: Any) -> Array:
        """PyTorch reads pairs of floats as complex numbers only from an even place, so copy."""
        return floats if dtype == floats.dtype else (floats * 1).view(dtype)

    def each(self, states: States, vector: Vector) -> Iterator[tuple[Family, State, Coordinates]]:
        return zip(self.charts, states, self.split(vector), strict=True)

    # Between Pymanopt's objects and ours

    def enter(self, point: Point) -> States:
        """A step of zero takes a point that is nearly on the manifold onto it."""
        states = [c.enter(x) for c, x in zip(self.charts, self.geometry.split(point), strict=True)]
        return self.move(states, self.zeros())

    def point(self, states: States) -> Point:
        return self.geometry.join([c.point(s) for c, s in zip(self.charts, states, strict=True)])

    def from_gradient(self, states: States, gradient: TangentVector) -> Vector:
        groups = zip(self.charts, states, self.geometry.split(gradient), strict=True)
        return self.flatten([chart.from_gradient(state, part) for chart, state, part in groups])

    def to_gradient(self, states: States, vector: Vector) -> TangentVector:
        parts = [c.to_gradient(s, v) for c, s, v in self.each(states, vector)]
        return self.geometry.as_vector(self.geometry.join(parts))

    def from_tangent(self, states: States, vector: TangentVector) -> Vector:
        groups = zip(self.charts, states, self.geometry.split(vector), strict=True)
        return self.flatten([chart.coordinates(state, part) for chart, state, part in groups])

    def to_tangent(self, states: States, vector: Vector) -> TangentVector:
        parts = [c.vector(s, v) for c, s, v in self.each(states, vector)]
        return self.geometry.as_vector(self.geometry.join(parts))

    # Geometry

    def move(self, states: States, step: Vector) -> States:
        return [chart.move(state, part) for chart, state, part in self.each(states, step)]

    def chord(self, states: States, goal: States) -> Vector:
        ends = zip(self.charts, states, goal, strict=True)
        return self.flatten([chart.chord(here, there) for chart, here, there in ends])

    def project(self, states: States, vector: Vector) -> Vector:
        return self.flatten([c.project(s, v) for c, s, v in self.each(states, vector)])

    def carry(self, start: States, end: States, vector: Vector) -> Vector:
        """In flat charts the result is tangent only to first order."""
        if self.is_flat:
            return vector
        groups = zip(self.each(start, vector), end, strict=True)
        return self.flatten([v if c.is_flat else c.carry(s, goal, v) for (c, s, v), goal in groups])

    def inner(self, states: States, first: Vector, second: Vector) -> Any:
        if self.is_flat:
            return dot(first, second)
        pairs = zip(self.each(states, first), self.split(second), strict=True)
        return np.float64(sum(chart.inner(state, a, b) for (chart, state, a), b in pairs))

    def inners(self, states: States, rows: Array, vector: Vector) -> np.ndarray:
        """The inner product of each row with a vector, on the host."""
        if self.is_flat:
            return as_array(rows @ vector)
        return np.array([self.inner(states, row, vector) if row.any() else 0 for row in rows])

    def noise(self, states: States, rng: np.random.Generator) -> Vector:
        """A random vector, whose entries have about the same size on every factor."""
        groups = zip(self.charts, states, strict=True)
        return self.flatten([chart.random_vector(state, rng) for chart, state in groups])

    def random(self, states: States, rng: np.random.Generator) -> Vector:
        """A direction of `length` 1, which moves each factor by its share."""
        parts = []
        for chart, state, reach in zip(self.charts, states, self.reaches(states), strict=True):
            part = chart.random_vector(state, rng)
            scale = reach * math.sqrt(chart.manifold.dim) / (chart.norm(state, part) or 1)
            parts.append(tree_map(lambda array, scale=scale: scale * array, part))
        vector = self.flatten(parts) * self.weights(states)
        return vector / (self.length(states, vector) or 1)

    def equivalent(self, states: States, rng: np.random.Generator) -> States | None:
        """Other states for the same point, or None if it has no others."""
        others = [c.equivalent(s, rng) for c, s in zip(self.charts, states, strict=True)]
        return None if all(map(operator.is_, others, states)) else others

    # Sizes

    def note_sizes(self, states: States) -> None:
        if self._is_in_radians:
            return
        groups = zip(self.charts, states, self.largest, strict=True)
        self.largest = [max(chart.radius(state), largest) for chart, state, largest in groups]
        is_at_edge = any(c.is_at_edge(s) for c, s in zip(self.charts, states, strict=True))
        if is_at_edge or not max(self.largest) < _HUGE:
            raise FloatingPointError("The point has all but left the manifold.")

    def entries(self, states: States) -> tuple[Vector, Vector]:
        """The entries that are coordinates of their own, and their factors' sizes. Else zeros."""
        entries, reaches = [], []
        for (chart, state, zeros), reach in zip(
            self.each(states, self.zeros()), self.reaches(states), strict=True
        ):
            both_parts = 1 + 1j if has_complex(zeros) else 1
            entries.append(state if chart.is_entrywise else zeros)
            reaches.append(zeros + reach * both_parts if chart.is_entrywise else zeros)
        return self.flatten(entries), self.flatten(reaches)

    def with_entries(self, states: States, entries: Vector) -> States:
        return [new if c.is_entrywise else old for c, old, new in self.each(states, entries)]

    def weights(self, states: States) -> Vector | float:
        """The size that each entry is measured against, as a share of its factor's."""
        if self.least_sizes is None:
            return 1.0
        entries, reaches = self.entries(states)
        shares = self.xp.maximum(abs(entries), self.least_sizes) / reaches
        return self.xp.where(shares < 1, shares, 1.0)

    def length(self, states: States, step: Vector) -> float:
        """A norm in which a step of 1 is long, on every factor."""
        if self._is_in_radians:
            return length(step)
        step = step if self.least_sizes is None else step / self.weights(states)
        groups = zip(self.each(states, step), self.reaches(states), strict=True)
        return math.hypot(*(chart.norm(state, v) / reach for (chart, state, v), reach in groups))

    def widest_length(self, states: States, step: Vector) -> float:
        """As `length`, but against the largest size that each factor has had."""
        groups = zip(self.each(states, step), self.largest, strict=True)
        return math.hypot(
            *(c.norm(s, v) / (1 if c.is_bounded else size) for (c, s, v), size in groups)
        )

    def gradient_norm(self, states: States, gradient: Vector) -> float:
        """In the manifold's own metric."""
        if self._is_in_radians:
            return length(gradient)
        return self.geometry.norm(self.point(states), self.to_gradient(states, gradient))

    def force(self, states: States, gradient: Vector) -> float:
        """The most that a gradient gains over a step of `length` 1."""
        gradient = gradient * self.weights(states)
        groups = zip(self.each(states, gradient), self.reaches(states), strict=True)
        return math.hypot(*(chart.norm(state, v) * reach for (chart, state, v), reach in groups))

    def radius(self, states: States) -> float:
        """The `length` of a step that changes every factor by about its own size."""
        pairs = zip(self.charts, states, strict=True)
        return math.hypot(*(c.radius(state) if c.is_bounded else 1.0 for c, state in pairs))

    def longest(self, states: States, direction: Vector) -> float:
        """The largest multiple of a direction that makes a sensible step on every factor."""
        return min(
            chart.longest(state) / norm if (norm := chart.norm(state, part)) else math.inf
            for chart, state, part in self.each(states, direction)
        )

    def distance(self, states: States, step: Vector) -> float:
        """In radians on a compact factor, and relative to the factor's size on any other."""
        return length(step) if self._is_in_radians else math.hypot(*self.distances(states, step))

    def distances(self, states: States, step: Vector) -> list[float]:
        if self._is_in_radians:
            return list(map(length, self.split(step)))
        groups = zip(self.each(states, step), self.sizes(states), strict=True)
        return [chart.distance(state, part, size) for (chart, state, part), size in groups]

    def sizes(self, states: States) -> list[float]:
        """What a distance on each factor is a share of."""
        sizes = []
        for chart, state, largest in zip(self.charts, states, self.largest, strict=True):
            size = 1.0 if chart.is_bounded else chart.radius(state)
            sizes.append(size if chart.is_bounded or size > _ORIGIN * largest else largest)
        return sizes

    def reaches(self, states: States) -> list[float]:
        """What a `length` on each factor is a share of."""
        return [
            1.0 if chart.is_bounded else max(chart.radius(state), _LEAST_REACH * largest)
            for chart, state, largest in zip(self.charts, states, self.largest, strict=True)
        ]
