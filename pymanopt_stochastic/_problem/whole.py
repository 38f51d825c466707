"""A problem's cost on all its data, for a solver that needs it again and again."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
import pymanopt

from pymanopt_stochastic._geometry.starts import starting_point
from pymanopt_stochastic._geometry.trees import Point, TangentVector, as_array, tree_map
from pymanopt_stochastic._problem.additive import is_mean_of_parts, on_trial
from pymanopt_stochastic._problem.batches import (
    Batch,
    Selection,
    count_bytes,
    count_rows,
    is_finite,
)
from pymanopt_stochastic._problem.devices import LATENCY_BYTES, device_of
from pymanopt_stochastic._problem.means import mean_over
from pymanopt_stochastic._problem.oracle import Oracle, Pieces, is_given
from pymanopt_stochastic._problem.problem import as_number
from pymanopt_stochastic._problem.sources import RandomPieces, Rows, cut

#: A sample is one row in 8, but for these bounds, or one in 30 of very many.
_FEWEST_ROWS, _MOST_ROWS = 256, 1024
#: It must be this many times cheaper than all the rows.
_CHEAPER = 6
#: The rows of a batch that are repeated, to tell a penalty from a sum over rows.
_FEW = np.arange(8)
#: The largest data of which a solver may keep a copy.
_HELD_BYTES = 2**28


class RowSample:
    """A sample, in pieces. Its copy of the rows can be dropped, to leave room for a call on all."""

    def __init__(self, selection: Selection, rows: int, piece_rows: int) -> None:
        self._selection, self.rows, self._piece_rows = selection, rows, piece_rows
        self._pieces: list[Batch] = []
        #: Whether the cost is a sum over rows, so that a piece's has another scale than the whole.
        self.is_of_a_sum = False

    def __iter__(self) -> Iterator[Batch]:
        self._pieces = self._pieces or list(cut(self._selection.take(), self._piece_rows))
        return iter(self._pieces)

    def drop(self) -> None:
        self._pieces = []


class WholeProblem(Oracle):
    def __init__(self, problem: pymanopt.Problem) -> None:
        super().__init__(problem)
        if self.is_mean and not self.source.is_whole:
            raise ValueError(
                "A stream, a sampler or a Stratified view has no exact answer, since its cost is "
                "known only from a sample. Give all the rows as an array, a sparse matrix or a "
                "tuple of those, or run AdaptiveSGD."
            )
        #: The factors whose start is left to chance.
        self.random_factors: list[int] = []
        self._takes_batches: bool | None = None
        self._sample: RowSample | None = None
        #: Whether the cost has been finite on all the rows at some point.
        self._has_a_value = False

    def start(self, given: Point, rng: np.random.Generator, *, name: str) -> Point:
        """In double precision, unless the user's own function might refuse that."""
        point = starting_point(self.geometry, given, rng, name=name)
        parts = [None] * len(self.geometry.factors) if given is None else self.geometry.split(given)
        self.random_factors = [factor for factor, part in enumerate(parts) if part is None]
        if not self.has_data:
            return point
        return tree_map(lambda part: part.astype(np.promote_types(part.dtype, float)), point)

    def takes_batches(self, point: Point) -> bool:
        """Whether the cost has a value on a sample. It may need every row, or every class."""
        if self._takes_batches is None:
            source = self.source
            may_try = self.is_mean and source.rows_to_batch > 0
            self._takes_batches = may_try and self._has_gradient(point, source.monitored)
        return self._takes_batches

    def looks_like_a_mean(self, point: Point) -> bool:
        """Whether a sample's cost is the mean over its parts. That proves nothing of all rows."""
        if not self.takes_batches(point):
            return False
        try:
            return is_mean_of_parts(self.cost, point, self.source.monitored[0])
        except Exception:
            return False

    def few_rows(self, point: Point) -> Pieces:
        """Enough rows to tell the cost's scale and type."""
        return self.source.monitored if self.takes_batches(point) else self.all_rows(point)

    def all_rows(self, point: Point) -> Pieces:
        """What the problem's cost is evaluated on. Pieces in place of one call are checked."""
        if not self.is_mean:
            return None
        batches = self.problem._all_rows.batches(point)
        # Copying the rows into random pieces takes as long as a cheap cost does.
        is_held = isinstance(batches, RandomPieces) and self.source.bytes_of_data <= _HELD_BYTES
        return list(batches) if is_held else batches

    def confirm(self, point: Point) -> None:
        """Raise a ValueError if pieces stood in for one call, and differ from it at an answer."""
        if self.is_mean:
            self.problem._all_rows.confirm(point)

    def sample(self, point: Point, rng: np.random.Generator) -> RowSample | None:
        """A few of the rows, or None unless they are far fewer than all and the cost takes them."""
        source = self.source
        rows = source.rows_to_batch
        if not (isinstance(source, Rows) and self.takes_batches(point)):
            return None
        count = max(min(rows // 8, _MOST_ROWS), _FEWEST_ROWS, min(rows // 30, source.most_sampled))
        if self.batches_in_a_pass(count) < _CHEAPER:
            return None
        sample = RowSample(source.sample(rng, count), count, source.piece_rows)
        sample.is_of_a_sum = not source.is_cut and self._looks_like_a_sum(point)
        self._sample = sample if self._has_gradient(point, sample) else None
        return self._sample

    def halves(self, point: Point, rng: np.random.Generator) -> list[Iterable[Batch]]:
        """Two random halves of the rows. A FloatingPointError if the cost needs them all."""
        source = self.source
        if not (self.is_mean and isinstance(source, Rows)) or source.is_cut or source.is_remote:
            return source.halves(rng)
        every_other = np.arange(0, count_rows(source.monitored[0]), 2)
        if not self._has_gradient(point, [Selection(source.monitored[0], every_other).take()]):
            raise FloatingPointError("The cost has no value on half of the rows.")
        if self.looks_like_a_mean(point) or self.problem._all_rows.obstacle:
            return source.halves(rng)
        # With each row twice, half of a sum has the scale of the whole.
        copies = 2 if self._looks_like_a_sum(point) else 1
        halves = np.array_split(rng.permutation(source.size), 2)
        chosen = (Selection(source.data, np.sort(half).repeat(copies)) for half in halves)
        return [map(Selection.take, [half]) for half in chosen]

    def batches_in_a_pass(self, rows: int, *, touches_point: bool = True) -> float:
        """How many gradients on so many rows take as long as one on all, going by their bytes.

        Where the point is as large as the data, as on a graph, a batch saves nothing. On a GPU it
        saves little, since every call takes a while to start.
        """
        if not (total := self.source.rows_to_batch):
            return 0
        data = self.source.bytes_of_data
        point = touches_point * count_bytes([factor.model for factor in self.geometry.factors])
        fixed = point + LATENCY_BYTES * (device_of(self.source.monitored) is not None)
        return (data + fixed) / (data * rows / total + fixed)

    def mean_cost(self, point: Point, pieces: Pieces) -> float:
        self._make_room(pieces)
        return super().mean_cost(point, pieces)

    def cost_and_gradient(self, point: Point, pieces: Pieces) -> tuple[float, TangentVector]:
        if pieces is None:
            return as_number(self.problem.cost(point)), self.full_gradient(point)
        self._make_room(pieces)
        try:
            cost, gradient = mean_over(self.problem._on_batch.cost_and_gradient, pieces)(point)
            if not (self._has_a_value or is_finite([cost, gradient])):
                raise FloatingPointError("The cost or its gradient is NaN or infinite.")
        except FloatingPointError:
            if self._has_a_value or not self.problem._all_rows.obstacle:
                raise
            raise self.problem._all_rows.refusal(
                "At the starting point the cost or its gradient is NaN or infinite on a piece of "
                "the rows, as on one that lacks a class"
            ) from None
        self._has_a_value = True
        return as_number(cost), self.checked(point, self.problem._as_tangent(point, gradient))

    def mean_gradient(self, point: Point, pieces: Pieces) -> TangentVector:
        if not isinstance(pieces, RowSample):
            self._make_room(pieces)
            return super().mean_gradient(point, pieces)
        # A sample only guides the steps. Where the cost has no value on it, it shows no curvature.
        with suppress(Exception), on_trial():
            estimate = self._gradient_of_a_sum if pieces.is_of_a_sum else super().mean_gradient
            if is_finite(gradient := estimate(point, pieces)):
                return gradient
        return self.geometry.as_vector(point, self.problem.manifold.zero_vector(point))

    def precision(self, point: Point) -> float:
        """The rounding error of the type that the cost comes in."""
        if (rows := self.few_rows(point)) is not None:
            cost = mean_over(self.problem._on_batch.cost, rows)(point)
        elif self.has_data:
            cost = self.problem._on_batch.cost(point, self.source.monitored[0])
        else:
            cost = self.problem.cost(point)
        dtype = as_array(cost).dtype
        return float(np.finfo(dtype if dtype.kind in "fc" else float).eps)

    @cached_property
    def has_hessian(self) -> bool:
        """Whether the user wrote one. A backend's takes longer than a difference of gradients."""
        problem = self.problem
        if self.has_data:
            return "euclidean_hessian" in problem._derivatives
        try:
            return is_given(problem.riemannian_hessian) or is_given(problem.euclidean_hessian)
        except NotImplementedError:
            return False

    @property
    def has_preconditioner(self) -> bool:
        """Pymanopt's default is a function of its own."""
        module = getattr(self.problem.preconditioner, "__module__", None)
        return module != pymanopt.Problem.__module__

    def _has_gradient(self, point: Point, batches: Iterable[Batch]) -> bool:
        """A fault of the cost's own will show again in the call on all the rows."""
        try:
            with on_trial():
                values = (self.problem._on_batch.cost_and_gradient(point, b) for b in batches)
                return all(map(is_finite, values))
        except Exception:
            return False

    def _looks_like_a_sum(self, point: Point) -> bool:
        """Whether each further copy of a sample's rows adds the same amount to the cost."""
        batch = self.source.monitored[0]
        rows = np.arange(min(count_rows(batch), _FEWEST_ROWS))
        with suppress(Exception), on_trial():
            copies = (Selection(batch, rows.repeat(count)).take() for count in (1, 2, 3))
            once, twice, thrice = (self.cost(point, each) for each in copies)
            grows = abs(twice - once) > 1e-5 * abs(once)  # By more than rounding.
            return grows and math.isclose(twice - once, thrice - twice, rel_tol=0.01)
        return False

    def _gradient_of_a_sum(self, point: Point, sample: RowSample) -> TangentVector:
        """The rows' terms are scaled up to all the rows. A penalty does not grow with them."""
        on_batch, pieces = self.problem._on_batch.gradient, list(sample)
        once, twice = (on_batch(point, Selection(pieces[0], _FEW.repeat(n)).take()) for n in (1, 2))
        penalty = tree_map(lambda first, second: 2 * first - second, once, twice)
        scale = self.source.rows_to_batch * len(pieces) / sample.rows
        mean = mean_over(on_batch, pieces)(point)
        whole = tree_map(lambda both, fixed: fixed + scale * (both - fixed), mean, penalty)
        return self.problem._as_tangent(point, whole)

    def _make_room(self, pieces: Pieces) -> None:
        if self._sample and pieces is not self._sample:
            self._sample.drop()
