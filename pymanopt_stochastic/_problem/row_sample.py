"""A few of the rows, whose gradient guides the exact steps and never decides the answer."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from pymanopt_stochastic._geometry.trees import Point, TangentVector, length, tree_map
from pymanopt_stochastic._problem.additive import on_trial
from pymanopt_stochastic._problem.batches import Batch, Selection
from pymanopt_stochastic._problem.functions import Functions
from pymanopt_stochastic._problem.means import mean_over
from pymanopt_stochastic._problem.sources import Rows, cut

#: The rows of a batch that are repeated, to tell a penalty from a sum over rows.
_FEW = np.arange(8)


class RowSample:
    """A sample, in pieces. Its copy of the rows can be dropped, to leave room for a call on all."""

    def __init__(self, source: Rows, selection: Selection, rows: int, *, is_of_a_sum: bool) -> None:
        self._source, self._selection, self.rows = source, selection, rows
        self._pieces: list[Batch] = []
        #: Whether the cost is a sum over rows, so that a piece's has another scale than the whole.
        self._is_of_a_sum = is_of_a_sum

    def __iter__(self) -> Iterator[Batch]:
        self._pieces = self._pieces or list(cut(self._selection.take(), self._source.piece_rows))
        return iter(self._pieces)

    def drop(self) -> None:
        self._pieces = []

    def gradient(self, functions: Functions, point: Point) -> TangentVector:
        """An estimate of the gradient on all the rows. 0 where the cost has no value on these."""
        with suppress(Exception), on_trial():
            slope = mean_over(functions.slope, pieces := list(self))(point)
            if self._is_of_a_sum:
                slope = self._scaled_up(functions, point, pieces, slope)
            if math.isfinite(length(gradient := functions.as_tangent(point, slope))):
                return gradient
        return functions.geometry.zero_vector(point)

    def _scaled_up(self, functions: Functions, point: Point, pieces: list[Batch], mean: Any) -> Any:
        """The rows' terms grow with their number, and a penalty does not."""
        copies = (Selection(pieces[0], _FEW.repeat(count)).take() for count in (1, 2))
        once, twice = (functions.slope(point, batch) for batch in copies)
        penalty = tree_map(lambda first, second: 2 * first - second, once, twice)
        scale = self._source.rows_to_batch * len(pieces) / self.rows
        return tree_map(lambda both, fixed: fixed + scale * (both - fixed), mean, penalty)
