"""A sparse batch, and the three products that the sparse step takes with it."""

from typing import Any

import numpy as np
from scipy import sparse

from pymanopt_stochastic._sparse import kernels


class SparseRows:
    """B: the chosen rows of a matrix, or all of them."""

    def __init__(self, matrix: Any, chosen: Any = None) -> None:
        if getattr(matrix, "format", None) != "csr":
            matrix = sparse.csr_array(matrix)
        if chosen is None:
            chosen = np.arange(matrix.shape[0])
        self._count = len(chosen)
        self._columns = kernels.gather(matrix.indptr, matrix.indices, matrix.data, chosen)

    @property
    def magnitude(self) -> float:
        return float(np.abs(self._columns[-1]).max(initial=0))

    def times(self, tall: np.ndarray) -> np.ndarray:
        """`B @ tall`."""
        out = np.zeros((self._count, tall.shape[1]))
        kernels.multiply(self._columns, tall, out)
        return out

    def gram_times(self, short: np.ndarray) -> np.ndarray:
        """`B @ B.T @ short`."""
        return kernels.multiply_gram(self._columns, short)

    def add_transposed(self, short: np.ndarray, out: np.ndarray) -> None:
        """`out += B.T @ short`."""
        kernels.add_transposed(self._columns, short, out)
