"""The mean of a function over batches, here or on a cluster."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pymanopt_stochastic._geometry.trees import tree_map
from pymanopt_stochastic._problem.batches import Batch, copied, count_rows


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
        value = function(*point, batch)
        total = total.merged(Mean(value if total.rows else copied(value), count_rows(batch)))
    return total


def mean_over(function: Callable[..., Any], batches: Iterable[Batch]) -> Callable[..., Any]:
    """Close a function over batches, each weighted by its rows. Some take their own `mean`."""

    def mean(*point: Any) -> Any:
        if isinstance(batches, list) and len(batches) == 1:
            return function(*point, batches[0])
        if hasattr(batches, "mean"):
            return batches.mean(function, point)
        return in_turn(function, point, batches).value

    return mean
