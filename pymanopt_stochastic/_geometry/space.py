"""The tangent spaces of all the factors as one, in which a vector is a flat array of floats."""

import math
import operator
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pymanopt_stochastic._geometry.charts import Chart, Coordinates, State
from pymanopt_stochastic._geometry.general import Family
from pymanopt_stochastic._geometry.geometry import Geometry
from pymanopt_stochastic._geometry.trees import Point, TangentVector, has_complex, leaves, tree_map

#: One chart's state for each factor.
States = Sequence[State]
Vector = np.ndarray

# A factor that is not compact is measured against its own size, which fails at the origin. These
# are shares of the largest size that it has had, or of 1.
#: Below this it counts as zero, and is measured against that largest size.
_ORIGIN = 1e-12
#: Short steps are shares of at least this, so that they stay above the cost's rounding.
_LEAST_REACH = 1e-4
#: Beyond this size, squares would soon overflow.
_HUGE = 1e100


class Space:
    def __init__(self, geometry: Geometry, point: Point) -> None:
        self.geometry = geometry
        self.charts: list[Chart] = [factor.chart() for factor in geometry.factors]
        self.has_dot_product = all(chart.has_dot_product for chart in self.charts)
        self.needs_transport = any(chart.needs_transport for chart in self.charts)
        parts = geometry.split(point)
        self._models = list(map(_model, geometry.factors, parts))
        self._arrays = list(leaves(self._models))
        sizes = (array.size * (1 + np.iscomplexobj(array)) for array in self._arrays)
        self._slices = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        #: The shape of a vector that is one array of doubles. Most are, and take the short ways.
        is_simple = len(self._arrays) == 1 and self._models[0] is self._arrays[0]
        self._shape = (
            self._arrays[0].shape if is_simple and self._arrays[0].dtype == float else None
        )
        self._is_in_radians = geometry.is_bounded and self.has_dot_product
        self._largest = [1.0] * len(parts)
        #: The floats in a vector.
        self.size = self._slices[-1].stop
        #: If given, each entry is measured against its own size, or this if that is more.
        self.least_sizes: Vector | None = None

    def flatten(self, parts: Sequence[Coordinates]) -> Vector:
        if self._shape:
            return parts[0].ravel()
        arrays = zip(leaves(parts), self._arrays, strict=True)
        flat = [
            np.ascontiguousarray(a, complex if like.dtype.kind == "c" else float)
            .ravel()
            .view(float)
            for a, like in arrays
        ]
        return flat[0] if len(flat) == 1 else np.concatenate(flat)

    def split(self, vector: Vector) -> list[Coordinates]:
        if self._shape:
            return [vector.reshape(self._shape)]
        arrays = (
            (vector[where].view(complex) if like.dtype.kind == "c" else vector[where])
            .reshape(like.shape)
            .astype(like.dtype, copy=False)
            for where, like in zip(self._slices, self._arrays, strict=True)
        )
        return tree_map(lambda _: next(arrays), self._models)

    def each(self, states: States, vector: Vector) -> Iterator[tuple[Chart, State, Coordinates]]:
        return zip(self.charts, states, self.split(vector), strict=True)

    # Between Pymanopt's objects and ours

    def enter(self, point: Point) -> States:
        """A step of zero takes a point that is nearly on the manifold onto it."""
        states = [c.enter(x) for c, x in zip(self.charts, self.geometry.split(point), strict=True)]
        return self.move(states, np.zeros(self.size))

    def point(self, states: States) -> Point:
        return self.geometry.join([c.point(s) for c, s in zip(self.charts, states, strict=True)])

    def from_gradient(self, states: States, gradient: TangentVector) -> Vector:
        groups = zip(self.charts, states, self.geometry.split(gradient), strict=True)
        return self.flatten([chart.gradient(state, part) for chart, state, part in groups])

    def to_gradient(self, states: States, vector: Vector) -> TangentVector:
        return self._tangent(states, [c.to_gradient(s, v) for c, s, v in self.each(states, vector)])

    def from_tangent(self, states: States, vector: TangentVector) -> Vector:
        groups = zip(self.charts, states, self.geometry.split(vector), strict=True)
        return self.flatten([chart.coordinates(state, part) for chart, state, part in groups])

    def to_tangent(self, states: States, vector: Vector) -> TangentVector:
        return self._tangent(states, [c.vector(s, v) for c, s, v in self.each(states, vector)])

    def _tangent(self, states: States, parts: Sequence[Any]) -> TangentVector:
        return self.geometry.as_vector(self.point(states), self.geometry.join(parts))

    # Geometry

    def move(self, states: States, step: Vector) -> States:
        return [chart.move(state, part) for chart, state, part in self.each(states, step)]

    def way(self, states: States, goal: States) -> Vector:
        return self.flatten(
            [c.way(*ends) for c, *ends in zip(self.charts, states, goal, strict=True)]
        )

    def project(self, states: States, vector: Vector) -> Vector:
        return self.flatten([c.project(s, v) for c, s, v in self.each(states, vector)])

    def carry(self, start: States, end: States, vector: Vector) -> Vector:
        """In flat charts the result is tangent only to first order."""
        if not self.needs_transport:
            return vector
        return self.flatten(
            [
                chart.family.carry(state, goal, part) if chart.needs_transport else part
                for (chart, state, part), goal in zip(self.each(start, vector), end, strict=True)
            ]
        )

    def inner(self, states: States, rows: np.ndarray, vector: Vector) -> Any:
        """The inner product of a vector with another, or with each row of a matrix."""
        if self.has_dot_product:
            return rows @ vector
        if rows.ndim == 2:
            return np.array([self.inner(states, row, vector) for row in rows])
        pairs = zip(self.each(states, rows), self.split(vector), strict=True)
        return sum(chart.inner(state, a, b) for (chart, state, a), b in pairs)

    def noise(self, states: States, rng: np.random.Generator) -> Vector:
        """A random vector, whose entries have about the same size on every factor."""
        return self.flatten([c.random(s, rng) for c, s in zip(self.charts, states, strict=True)])

    def random(self, states: States, rng: np.random.Generator) -> Vector:
        """A direction of `length` 1, which moves each factor by its share."""
        parts = []
        for chart, state, reach in zip(self.charts, states, self._reaches(states), strict=True):
            part = chart.random(state, rng)
            scale = reach * math.sqrt(chart.family.manifold.dim) / (chart.norm(state, part) or 1)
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
        groups = zip(self.charts, states, self._largest, strict=True)
        self._largest = [max(chart.radius(state), largest) for chart, state, largest in groups]
        is_at_edge = any(c.is_at_edge(s) for c, s in zip(self.charts, states, strict=True))
        if is_at_edge or not max(self._largest) < _HUGE:
            raise FloatingPointError("The point has all but left the manifold.")

    def entries(self, states: States) -> tuple[Vector, Vector]:
        """The entries that are coordinates of their own, and their factors' sizes. Else zeros."""
        entries, reaches = [], []
        groups = zip(self.charts, states, self._models, self._reaches(states), strict=True)
        for chart, state, zeros, reach in groups:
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
        return np.fmin(np.maximum(np.abs(entries), self.least_sizes) / reaches, 1)

    def length(self, states: States, step: Vector) -> float:
        """A norm in which a step of 1 is long, on every factor."""
        if self._is_in_radians:
            return math.sqrt(step @ step)
        step = step / self.weights(states)
        groups = zip(self.each(states, step), self._reaches(states), strict=True)
        return math.hypot(*(chart.norm(state, v) / reach for (chart, state, v), reach in groups))

    def longest(self, states: States, direction: Vector) -> float:
        """The largest multiple of a direction that makes a sensible step on every factor."""
        return min(
            chart.longest(state) / norm if (norm := chart.norm(state, part)) else math.inf
            for chart, state, part in self.each(states, direction)
        )

    def distance(self, states: States, step: Vector) -> float:
        """In radians on a compact factor, and relative to the factor's size on any other."""
        if self._is_in_radians:
            return math.sqrt(step @ step)
        distances = []
        for (chart, state, part), largest in zip(
            self.each(states, step), self._largest, strict=True
        ):
            size = chart.radius(state)
            distances.append(
                chart.distance(state, part, size if size > _ORIGIN * largest else largest)
            )
        return math.hypot(*distances)

    def _reaches(self, states: States) -> list[float]:
        return [
            1.0 if chart.family.is_bounded else max(chart.radius(state), _LEAST_REACH * largest)
            for chart, state, largest in zip(self.charts, states, self._largest, strict=True)
        ]


def _model(factor: Family, point: Point) -> Coordinates:
    """Arrays with the shapes and types of a tangent vector. Pymanopt's zero may be real."""
    dtype = np.result_type(*leaves(point))
    zero = factor.manifold.zero_vector(point)
    return tree_map(lambda array: np.broadcast_to(dtype.type(0), np.shape(array)), zero)
