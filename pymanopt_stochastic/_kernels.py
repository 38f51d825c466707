"""Compiled loops over the nonzero entries of a batch B.

SciPy would slice the rows out first, and return Bᵀ C with a row for every word of the
vocabulary. These loops read the rows in place, and touch only the words that occur.
"""

import numba
import numpy as np

_compiled = numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})


@_compiled
def gather(
    starts: np.ndarray, columns: np.ndarray, data: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The entries of some rows of a CSR matrix: sort keys (word, then entry), rows and values."""
    count = 0
    for row in chosen:
        count += starts[row + 1] - starts[row]
    keys, rows, values = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    entry = 0
    for position, row in enumerate(chosen):
        for stored in range(starts[row], starts[row + 1]):
            keys[entry] = np.int64(columns[stored]) << 32 | entry
            rows[entry], values[entry] = position, data[stored]
            entry += 1
    return keys, rows, values


@_compiled
def multiply(
    keys: np.ndarray, rows: np.ndarray, values: np.ndarray, tall: np.ndarray, out: np.ndarray
) -> None:
    """``out += B @ tall``."""
    for key in keys:
        word, entry = key >> 32, key & 0xFFFFFFFF
        row, value = rows[entry], values[entry]
        for j in range(tall.shape[1]):
            out[row, j] += value * tall[word, j]


@_compiled
def add_transposed(
    keys: np.ndarray, rows: np.ndarray, values: np.ndarray, short: np.ndarray, out: np.ndarray
) -> None:
    """``out += B.T @ short``."""
    for key in keys:
        word, entry = key >> 32, key & 0xFFFFFFFF
        row, value = rows[entry], values[entry]
        for j in range(short.shape[1]):
            out[word, j] += value * short[row, j]


@_compiled
def multiply_gram(
    keys: np.ndarray, rows: np.ndarray, values: np.ndarray, short: np.ndarray, out: np.ndarray
) -> None:
    """``out += B @ (B.T @ short)``, one word at a time. The keys must be sorted."""
    total = np.zeros(short.shape[1])
    first = 0
    for last in range(len(keys)):
        entry = keys[last] & 0xFFFFFFFF
        row, value = rows[entry], values[entry]
        for j in range(len(total)):
            total[j] += value * short[row, j]
        if last + 1 < len(keys) and keys[last + 1] >> 32 == keys[last] >> 32:
            continue
        for index in range(first, last + 1):
            entry = keys[index] & 0xFFFFFFFF
            row, value = rows[entry], values[entry]
            for j in range(len(total)):
                out[row, j] += value * total[j]
        total[:] = 0
        first = last + 1


@_compiled
def rescale(tall: np.ndarray, directions: np.ndarray, scales: np.ndarray) -> None:
    """Scale every row's component along each of some orthonormal directions, in one pass."""
    for i in range(tall.shape[0]):
        for k in range(len(scales)):
            component = 0.0
            for j in range(tall.shape[1]):
                component += tall[i, j] * directions[k, j]
            change = component * (scales[k] - 1)
            for j in range(tall.shape[1]):
                tall[i, j] += change * directions[k, j]
