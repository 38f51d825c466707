"""Earlier points to fall back on, should the cost become NaN or infinite."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from pymanopt_stochastic._geometry.trees import Point, as_arrays, shapes

# A copy of the point visits every row. At one for so many rows a step, its cost per step is small
# and the same for any vocabulary.
_ROWS_COPIED_A_STEP = 8


class Rollback:
    def __init__(self, start: Any, step: int, *, in_place: bool) -> None:
        self._kept, self._kept_at = start, step
        self._interval = shapes(start)[0][0] / _ROWS_COPIED_A_STEP if in_place else 0
        #: The point before the last step, or the start before any.
        self.previous: Callable[[], Point] = partial(as_arrays, start)

    def keep(self, iterate: Any, step: int) -> None:
        """Note that the cost is finite here."""
        if step - self._kept_at >= self._interval:
            self._kept, self._kept_at = deepcopy(iterate), step

    def checkpoint(self) -> Point:
        return as_arrays(self._kept)
