"""Small products are quicker on one BLAS thread, with whole pieces of work side by side.

`stiefel_da` shares this module, so it imports nothing heavy.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

#: The threads that BLAS had before `one_thread` took them.
_spare: ContextVar[int] = ContextVar("spare", default=1)


@contextmanager
def one_thread(pools: ThreadpoolController | None = None) -> Iterator[None]:
    """`threadpool_limits(1)`, but for pools that have one thread already.

    That limit may be another thread's, and restoring it after that has ended would make it stick.
    """
    pools = pools or ThreadpoolController()
    busy = [pool for pool in pools.info() if pool["num_threads"] > 1]
    of_blas = [pool["num_threads"] for pool in busy if pool["user_api"] == "blas"]
    before = _spare.set(min(of_blas, default=_spare.get()))
    try:
        with pools.select(filepath=[pool["filepath"] for pool in busy]).limit(limits=1):
            yield
    finally:
        _spare.reset(before)


@cache
def blas() -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so those of NumPy and SciPy are found once."""
    return ThreadpoolController().select(user_api="blas")


def spare_threads() -> int:
    return _spare.get()


def side_by_side(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """`map`, on the threads that `one_thread` took from BLAS. The caller's is one of them."""
    items, settings = list(items), np.geterr()
    if (count := min(spare_threads(), len(items))) < 2:
        return list(map(function, items))
    results, queue = [None] * len(items), enumerate(items)

    def work() -> None:
        with np.errstate(**settings):
            for index, item in queue:
                results[index] = function(item)

    helpers = [_pool(os.getpid()).submit(work) for _ in range(count - 1)]
    try:
        work()
    finally:
        for _ in queue:  # After an error, the helpers take no further item.
            pass
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    if error := next(filter(None, errors), None):
        raise error
    return results


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count())
