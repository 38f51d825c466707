from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 - loads a BLAS
from threadpoolctl import threadpool_info, threadpool_limits

from pymanopt_stochastic._threads import one_thread


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_fits_that_end_out_of_order_leave_the_threads_as_they_were():
    first, second = one_thread(), one_thread()
    with threadpool_limits(2):
        first.__enter__()
        second.__enter__()
        assert counts() == {1}
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert counts() == {2}


def test_overlapping_holders_in_pool_threads_give_the_limit_back():
    """The first thread to set OpenBLAS's count controls it, and must let go of that."""
    first, second, before = one_thread(), one_thread(), threadpool_limits(2)
    with threadpool_limits(2):  # Leaving this lets another thread take control.
        pass
    try:
        with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
            one.submit(first.__enter__).result()
            other.submit(second.__enter__).result()
            assert counts() == {1}
            one.submit(first.__exit__, None, None, None).result()
            other.submit(second.__exit__, None, None, None).result()
            assert counts() == {2}
            with threadpool_limits(1):
                assert counts() == {1}
    finally:
        with before:
            pass
