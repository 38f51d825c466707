"""Rows in a Dask array. A pass sums over the blocks where they lie, and a sample comes here.

Scheduling is Dask's, and so is recovery: it makes a lost block again from the array's graph.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cloudpickle
import dask
import dask.array
import numpy as np
from scipy import sparse

from pymanopt_stochastic._manifolds.trees import tree_map
from pymanopt_stochastic._problems.batches import (
    NOT_FINITE,
    Batch,
    Selection,
    check_row_counts,
    count_bytes,
    count_rows,
    fingerprint,
    indexable,
    is_finite,
)
from pymanopt_stochastic._problems.means import Mean, in_turn, merged
from pymanopt_stochastic._problems.sources import SAMPLE_ROWS, Cursor, Rows, cut

#: The most rows that are held here at once.
_HELD_ROWS = 2**16
#: The sums that one task adds up.
_FAN_IN = 8


class Blocks(Rows):
    """Batches come from a random sample of the rows, which is drawn anew when they are used up."""

    evaluation: "_Pass"

    def __init__(self, data: Any, piece_size: int | str) -> None:
        self._is_tuple = isinstance(data, tuple)
        parts = _aligned(data if self._is_tuple else (data,))
        sizes = np.array(parts[0].chunks[0])
        pieces = zip(
            *(part.to_delayed(optimize_graph=False).ravel() for part in parts), strict=True
        )
        self._blocks = [list(block) for block, size in zip(pieces, sizes, strict=True) if size]
        self._starts = np.append(0, sizes[sizes > 0].cumsum())
        surveys = dask.compute(*(dask.delayed(_survey)(block) for block in self._blocks))
        if not all(is_sound for _, is_sound in surveys):
            raise ValueError(NOT_FINITE)
        self.size = self.rows_to_batch = int(self._starts[-1])
        self.bytes_of_data = max(sum(size for size, _ in surveys), 1)
        self.can_halve, self._is_automatic = self.size >= 2, piece_size == "auto"
        self._piece_size = SAMPLE_ROWS if self._is_automatic else int(piece_size)
        self._held = min(max(min(self.most_sampled, _HELD_ROWS), self._piece_size), self.size)
        self._first = self._fetch(0)
        self._latest = 0, self._first
        self.monitored = [Selection(self._first, slice(self._piece_size)).take()]
        self.origin = "blocks", self.size, fingerprint(self.monitored[0])
        self.evaluation = _Pass(self._blocks, self._is_tuple, self._piece_size)

    def peek(self, cursor: Cursor, batch_size: int) -> Selection:
        """The cursor's queues hold the rows that are left of a sample, and that sample's seed."""
        count = min(batch_size, self._held)
        if cursor.pending is None:
            if not cursor.queues or len(cursor.queues[0]) < count:
                is_new = cursor.queues and self._held < self.size
                seed = cursor.rng.integers(1, 2**62, 1) if is_new else np.zeros(1, int)
                cursor.queues = [cursor.rng.permutation(self._held), seed]
            cursor.pending, cursor.queues[0] = np.split(cursor.queues[0], [count])
        if (seed := cursor.queues[1].item()) and seed != self._latest[0]:
            self._latest = seed, self._fetch(seed)
        return Selection(self._latest[1] if seed else self._first, cursor.pending)

    def check(self, functions: object) -> None:
        _packed(functions)

    def slices(self) -> Iterable[Batch]:
        return replace(self.evaluation, piece_size=self.slice_rows)

    def held(self) -> Iterable[Batch]:
        return self.evaluation

    def sample(self, rng: np.random.Generator, count: int) -> Iterable[Batch]:
        return cut(Selection(self._first, slice(count)).take(), self._piece_size)

    def halves(self, rng: np.random.Generator) -> list[Iterable[Batch]]:
        seed = int(rng.integers(2**62))
        return [replace(self.evaluation, half=(seed, side)) for side in (0, 1)]

    def _fetch(self, seed: int) -> Batch:
        """A sample of all the rows, in random order."""
        rng = np.random.default_rng(seed)
        rows = np.sort(rng.choice(self.size, self._held, replace=False))
        by_block = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        tasks = [
            dask.delayed(_take)(block, chosen - start)
            for block, chosen, start in zip(self._blocks, by_block, self._starts, strict=False)
            if len(chosen)
        ]
        order = rng.permutation(self._held)
        parts = tuple(_stacked(part)[order] for part in zip(*dask.compute(*tasks), strict=True))
        return parts if self._is_tuple else parts[0]


@dataclass(frozen=True)
class _Pass:
    """All the rows, in pieces of each block. The sums are added in one order, whoever runs them."""

    blocks: list[Any]
    is_tuple: bool
    piece_size: int
    #: A seed, and which of its two random halves to keep.
    half: tuple[int, int] | None = None

    def mean(self, function: Callable[..., Any], point: Any) -> Any:
        sent = dask.delayed(_packed(function), traverse=False)
        where, settings = dask.delayed(point, traverse=False), replace(self, blocks=[])
        task = dask.delayed(settings._on_block)
        means = [task(sent, where, block, number) for number, block in enumerate(self.blocks)]
        while len(means) > 1:
            starts = range(0, len(means), _FAN_IN)
            means = [dask.delayed(merged)(*means[start : start + _FAN_IN]) for start in starts]
        return _received(means[0].compute().value)

    def __iter__(self) -> Iterator[Batch]:
        raise TypeError("The rows of a Dask array stay where they lie.")

    def _on_block(self, function: Any, point: Any, block: list[Any], number: int) -> Mean:
        point, parts = _received(point), _received(tuple(map(indexable, block)))
        if self.half:
            seed, side = self.half
            order = np.random.default_rng([seed, number]).permutation(count_rows(parts))
            parts = Selection(parts, order[(side + number) % 2 :: 2]).take()
        function = _unpacked(function) if isinstance(function, bytes) else function
        with np.errstate(all="ignore"):  # The solver reports what is not finite.
            return in_turn(
                function, point, cut(parts if self.is_tuple else parts[0], self.piece_size)
            )


def _received(arrays: Any) -> Any:
    """An array off the wire may lie at an odd address, where NumPy sums in another order."""
    return tree_map(
        lambda part: np.require(part, requirements="A") if isinstance(part, np.ndarray) else part,
        arrays,
    )


def _packed(function: Any) -> Any:
    """The function as it goes to the workers, if there are any."""
    if not _has_client():
        return function
    try:
        return cloudpickle.dumps(function)
    except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
        raise ValueError(
            f"The cost or a derivative cannot be pickled ({error}), so it cannot go to Dask's "
            "workers. Keep locks, open files and connections out of what it refers to."
        ) from error


#: A worker keeps the functions, so that it compiles a JAX cost once.
_unpacked = lru_cache(maxsize=16)(pickle.loads)


def _has_client() -> bool:
    return dask.config.get("scheduler", None) == "dask.distributed"


def _aligned(parts: tuple[Any, ...]) -> list[Any]:
    """Arrays of whole rows, cut at the same known places, and kept on the workers if any."""

    def kept(array: Any) -> Any:
        return array.persist() if _has_client() else array

    arrays = []
    for part in parts:
        if not dask.is_dask_collection(part):
            part = dask.array.from_array(indexable(part), asarray=False)
        array = part if isinstance(part, dask.array.Array) else part.to_dask_array()
        array = kept(array.rechunk(dict.fromkeys(range(1, array.ndim), -1)))
        is_known = not array.ndim or not math.isnan(array.shape[0])
        arrays.append(array if is_known else array.copy().compute_chunk_sizes())
    check_row_counts(arrays)
    sizes = arrays[0].chunks[0]
    return [a if a.chunks[0] == sizes else kept(a.rechunk({0: sizes})) for a in arrays]


def _survey(block: list[Any]) -> tuple[int, bool]:
    parts = list(map(indexable, block))
    return count_bytes(parts), is_finite(parts)


def _take(block: list[Any], rows: np.ndarray) -> Batch:
    return Selection(tuple(map(indexable, block)), rows).take()


def _stacked(pieces: tuple[Any, ...]) -> Any:
    return sparse.vstack(pieces, "csr") if sparse.issparse(pieces[0]) else np.concatenate(pieces)
