"""Whether a function of some rows is the mean of its values on parts of them."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from pymanopt_stochastic._arrays import as_array, beside, is_on_device
from pymanopt_stochastic._geometry.trees import Point, leaves, magnitude, tree_map
from pymanopt_stochastic._problem.batches import Batch, Selection, count_rows

#: With fewer rows, a part would be a single row.
_FEWEST_ROWS = 6
#: A rounded value often stays the same when the point moves a little, so it moves up to so often.
_MOVES = 12


def is_mean_of_parts(function: Callable[[Point, Batch], Any], point: Point, batch: Batch) -> bool:
    """Compare one call with the weighted mean over a third of the rows and the rest.

    The function gives an array, or a tuple of arrays and lists such as a cost and its gradient. To
    fail or to give NaN on a part is a mismatch. On the whole batch it raises, the second as a
    FloatingPointError.
    """
    if (size := count_rows(batch)) < _FEWEST_ROWS:
        return True

    def on(rows: np.ndarray, where: Point = point) -> list[np.ndarray]:
        value = function(where, Selection(batch, rows).take())  # A copy, which it may change.
        parts = value if type(value) is tuple else [value]
        arrays = [np.concatenate([as_array(a).ravel() for a in leaves(part)]) for part in parts]
        if not all(np.isfinite(array).all() for array in arrays):
            raise FloatingPointError("The cost or its gradient is NaN or infinite.")
        return arrays

    rows, third = np.arange(size), size // 3
    with on_trial():
        whole = on(rows)
        try:
            first, rest = on(rows[:third]), on(rows[third:])
        except Exception:
            return False
        precision, share = precision_of([whole, batch]), third / size
        # Sums in another order lose some digits, but far fewer than 40% of them.
        excess = [
            magnitude(share * a + (1 - share) * b - both) - precision**0.6 * magnitude([a, b])
            for a, b, both in zip(first, rest, whole, strict=True)
        ]
        # At an exact fit the values are themselves rounding errors. Those change as much again when
        # the point moves in its last digits, and a true mismatch is far larger than that change.
        gaps, rng = np.array(excess), np.random.default_rng(0)
        for _ in range(_MOVES):
            if gaps.max() <= 0:
                break
            moved = on(rows, _moved_by_rounding(point, 16 * precision, rng))
            changes = np.array([magnitude(a - b) for a, b in zip(moved, whole, strict=True)])
            if np.any((changes > 0) & (gaps > 1e3 * changes)):
                break
            gaps -= 4 * changes
        return bool(gaps.max() <= 0)


@contextmanager
def on_trial() -> Iterator[None]:
    """For calls that the user did not ask for, whose NaN is no cause for a warning."""
    # `catch_warnings` would leave its filter behind where runs on two threads end out of order.
    filters: Any = warnings.filters
    filters.insert(0, ignored := ("ignore", None, RuntimeWarning, None, 0))
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with suppress(ValueError):  # A callback has reset the filters.
            filters.remove(ignored)


def precision_of(arrays: Any) -> float:
    """The rounding error of the coarsest type, by its name in NumPy, PyTorch or JAX."""
    bits = {"bfloat16": 7, "float16": 10, "float32": 23, "complex64": 23}
    names = (str(getattr(part, "dtype", "")).rpartition(".")[2] for part in leaves(arrays))
    return math.ldexp(1, -min(bits.get(name, 52) for name in names))


def _moved_by_rounding(point: Point, share: float, rng: np.random.Generator) -> Point:
    return tree_map(
        lambda part: part * beside(part, 1 + share * rng.standard_normal(part.shape), part.dtype),
        tree_map(lambda part: part if is_on_device(part) else np.asarray(part), point),
    )
