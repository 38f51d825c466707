"""Dask arrays as blocks of whole rows.

Dask's own `rechunk` cannot join every kind of sparse block, so blocks are joined and cut here.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array
import numpy as np
from scipy import sparse

from pymanopt_stochastic._problem.batches import check_row_counts, indexable


def aligned(parts: Sequence[Any]) -> tuple[list[list[Any]], list[int]]:
    """Each block's share of every part, and the blocks' sizes. A cluster keeps them."""
    arrays = [_known(p) if dask.is_dask_collection(p) else indexable(p) for p in parts]
    check_row_counts(arrays)
    sizes = [size for size in next(filter(dask.is_dask_collection, arrays)).chunks[0] if size]
    bounds = list(pairwise(np.cumsum([0, *sizes]).tolist()))
    by_part = [_cut(array, bounds) for array in arrays]
    if has_client():
        by_part = [dask.persist(*blocks, optimize_graph=False) for blocks in by_part]
    return [list(block) for block in zip(*by_part, strict=True)], sizes


def gathered(data: Any) -> Any:
    """The data with all its rows in this process."""

    def here(part: Any) -> Any:
        if not dask.is_dask_collection(part):
            return part
        return stacked(dask.compute(*(block for (block,) in aligned([part])[0])))

    return tuple(map(here, data)) if isinstance(data, tuple) else here(data)


def stacked(pieces: Sequence[Any]) -> Any:
    pieces = list(map(indexable, pieces))
    return sparse.vstack(pieces, "csr") if sparse.issparse(pieces[0]) else np.concatenate(pieces)


def has_client() -> bool:
    return dask.config.get("scheduler", None) == "dask.distributed"


def _known(collection: Any) -> Any:
    """An array whose blocks have known sizes, and are cut along two axes at most."""
    is_array = isinstance(collection, dask.array.Array)
    array = collection if is_array else collection.to_dask_array()
    if array.ndim > 2:
        array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    if array.ndim and math.isnan(array.shape[0]):
        array = (array.persist() if has_client() else array.copy()).compute_chunk_sizes()
    return array


def _cut(array: Any, bounds: list[tuple[int, int]]) -> list[Any]:
    """A delayed block of whole rows for each start and end."""
    if not dask.is_dask_collection(array):
        return [dask.delayed(array[start:end], traverse=False) for start, end in bounds]
    grid = array.to_delayed(optimize_graph=False).reshape(array.numblocks[0], -1)
    rows = [row[0] if len(row) == 1 else dask.delayed(_side_by_side)(*row) for row in grid]
    edges, blocks = np.cumsum([0, *array.chunks[0]]).tolist(), []
    for start, end in bounds:
        first, last = np.searchsorted(edges, [start, end - 1], "right") - 1
        if (edges[first], edges[first + 1]) == (start, end):
            blocks.append(rows[first])
        else:
            wanted = slice(start - edges[first], end - edges[first])
            blocks.append(dask.delayed(_rows_of)(wanted, *rows[first : last + 1]))
    return blocks


def _side_by_side(*pieces: Any) -> Any:
    parts = list(map(indexable, pieces))
    return sparse.hstack(parts, "csr") if sparse.issparse(parts[0]) else np.hstack(parts)


def _rows_of(wanted: slice, *blocks: Any) -> Any:
    """Some consecutive rows of consecutive blocks. Only those rows are copied."""
    pieces, start, end = [], wanted.start, wanted.stop
    for block in map(indexable, blocks):
        pieces.append(block[max(start, 0) : end])
        start, end = start - block.shape[0], end - block.shape[0]
    return stacked(pieces)
