"""The mean of a function over batches: one after another, side by side, or on a cluster."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from pymanopt_stochastic._manifolds.trees import leaves, tree_map
from pymanopt_stochastic._problems.batches import Batch, count_rows
from pymanopt_stochastic._threads import blas, one_thread, side_by_side

#: Threads pay where the rest of a pass would take this many seconds.
_WORTH_THREADS = 0.004
#: The slices that one thread takes at a time are so many that a pass has at most this many runs.
_RUNS = 32
#: The runs' results that wait to be added take about this much, or two take more.
_WAITING_BYTES = 2**28


class Mean(NamedTuple):
    """A value, and the rows that it is the mean of."""

    value: Any = None
    rows: int = 0

    def merged(self, other: "Mean") -> "Mean":
        if not (self.rows and other.rows):
            return self if self.rows else other
        share = other.rows / (self.rows + other.rows)
        value = tree_map(lambda old, new: (1 - share) * old + share * new, self.value, other.value)
        return Mean(value, self.rows + other.rows)


def merged(*means: Mean) -> Mean:
    total = Mean()
    for mean in means:
        total = total.merged(mean)
    return total


def in_turn(function: Callable[..., Any], point: Any, batches: Iterable[Batch]) -> Mean:
    total = Mean()
    for batch in batches:
        total = total.merged(Mean(function(*point, batch), count_rows(batch)))
    return total


class Slices(list[Batch]):
    """Batches that threads may share. The sum's order is fixed, so their number changes nothing."""

    def mean(self, function: Callable[..., Any], point: Any) -> Any:
        length, run = -(-len(self) // _RUNS), partial(in_turn, function, point)
        first, *rest = (self[start : start + length] for start in range(0, len(self), length))
        with one_thread(blas()):
            began, total = time.perf_counter(), run(first)
            is_long = (time.perf_counter() - began) * len(rest) > _WORTH_THREADS
            size = sum(getattr(part, "nbytes", 8) for part in leaves(total.value))
            wave, each = max(_WAITING_BYTES // size, 2), side_by_side if is_long else map
            for start in range(0, len(rest), wave):
                total = merged(total, *each(run, rest[start : start + wave]))
        return total.value


def mean_over(function: Callable[..., Any], batches: Iterable[Batch]) -> Callable[..., Any]:
    """Close a function over batches, each weighted by its rows. Some take their own `mean`."""

    def mean(*point: Any) -> Any:
        if isinstance(batches, list) and len(batches) == 1:
            return function(*point, batches[0])
        if hasattr(batches, "mean"):
            return batches.mean(function, point)
        return in_turn(function, point, batches).value

    return mean
