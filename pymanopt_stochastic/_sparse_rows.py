"""A sparse batch, and the three products that the sparse step takes with it."""

from typing import Any

import numpy as np
from scipy import sparse

from . import _kernels


class SparseRows:
    """B: the chosen rows of a matrix, or all of them, with their entries in order of word."""

    def __init__(self, matrix: Any, chosen: np.ndarray | None = None) -> None:
        if getattr(matrix, "format", None) != "csr":
            matrix = sparse.csr_array(matrix)
        if chosen is None:
            chosen = np.arange(matrix.shape[0])
        self._count = len(chosen)
        self._entries = _kernels.gather(matrix.indptr, matrix.indices, matrix.data, chosen)
        self._entries[0].sort()

    def times(self, tall: np.ndarray) -> np.ndarray:
        """``B @ tall``."""
        product = np.zeros((self._count, tall.shape[1]))
        _kernels.multiply(*self._entries, tall, product)
        return product

    def gram_times(self, short: np.ndarray) -> np.ndarray:
        """``B @ B.T @ short``."""
        product = np.zeros(short.shape)
        _kernels.multiply_gram(*self._entries, short, product)
        return product

    def add_transposed(self, short: np.ndarray, out: np.ndarray) -> None:
        """``out += B.T @ short``."""
        _kernels.add_transposed(*self._entries, short, out)
