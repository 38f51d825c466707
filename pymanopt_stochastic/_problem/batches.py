"""Data and batches: an array, a sparse matrix, or a tuple of those with equal row counts."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pymanopt_stochastic._arrays import as_array, is_tensor
from pymanopt_stochastic._geometry.trees import leaves, tree_map

Batch = Any
NOT_FINITE = "data contains NaN or infinite values. Remove or fill them first."


class Selection(NamedTuple):
    """A batch, as rows of some data that have not been copied out. None means every row."""

    data: Any
    rows: np.ndarray | slice | None = None

    def take(self) -> Batch:
        if self.rows is None:
            return self.data
        if isinstance(self.data, tuple):
            return tree_map(lambda part: part[self.rows], self.data)
        return self.data[self.rows]


def checked_data(data: Any) -> Any:
    """The data in a form whose rows can be indexed. Arrays and CSR matrices are not copied."""
    parts = tuple(map(indexable, data if isinstance(data, tuple) else (data,)))
    check_row_counts(parts)
    if not is_finite(parts):
        raise ValueError(NOT_FINITE)
    if not isinstance(data, tuple):
        return parts[0]
    return type(data)(*parts) if hasattr(data, "_fields") else parts


def check_row_counts(parts: Any) -> None:
    if not parts or any(len(part.shape) == 0 for part in parts):
        raise ValueError("data must be one or more arrays with a row for each sample.")
    counts = [part.shape[0] for part in parts]
    if len(set(counts)) > 1:
        raise ValueError(
            f"The parts of data must have equal row counts, not {counts}. A tuple holds arrays "
            "that share their rows, such as (inputs, labels). Give batches as a list."
        )
    if counts[0] == 0:
        raise ValueError("data is empty: it has no rows.")


def copied(value: Any) -> Any:
    """What a user's function returned, to keep: its next call may refill the same arrays."""
    return tree_map(lambda part: part.copy("K") if isinstance(part, np.ndarray) else part, value)


def check_unmasked(batch: Batch) -> None:
    if any(map(np.ma.is_masked, leaves(batch))):
        raise ValueError(
            "data is a masked array with masked entries, and the backends would ignore the mask. "
            "Drop those rows, or give (data.filled(0), ~numpy.ma.getmaskarray(data)) and weight "
            "the cost by the second part."
        )


def detached(batch: Batch) -> Batch:
    """The batch without any PyTorch graph: the cost is differentiated by the point alone."""
    if not any(is_tensor(part) and part.requires_grad for part in leaves(batch)):
        return batch
    return tree_map(lambda part: part.detach() if is_tensor(part) else part, batch)


def count_rows(batch: Batch) -> int:
    """The rows in a batch; 1 for a batch that is not made of arrays."""
    shape = getattr(next(leaves(batch), None), "shape", ())
    return shape[0] if shape else 1


def count_bytes(data: Any) -> int:
    """Roughly: a sparse matrix's indices count as much as its values."""
    return sum(
        getattr(part, "nbytes", None) or _values(part).nbytes * (1 + sparse.issparse(part))
        for part in leaves(data)
    )


def is_finite(tree: Any) -> bool:
    """Another library's array is read where it lies."""
    return all(_is_finite(part if _is_foreign(part) else _values(part)) for part in leaves(tree))


def fingerprint(batch: Batch) -> int:
    checksum = 0
    for values in map(_values, leaves(batch)):
        # The bytes of an array of objects are their addresses.
        is_objects = values.dtype == object
        content = repr(values.tolist()).encode() if is_objects else values.tobytes()
        checksum = zlib.crc32(content, checksum)
    return checksum


def indexable(part: Any) -> Any:
    if sparse.issparse(part):
        return part.tocsr()
    if hasattr(part, "to_scipy_sparse"):  # An array of the `sparse` package.
        return part.todense() if part.ndim < 2 else sparse.csr_array(part.to_scipy_sparse())
    if isinstance(part, np.ndarray):
        check_unmasked(part)
    return detached(part) if _is_foreign(part) else as_array(part)


def _is_foreign(part: Any) -> bool:
    """PyTorch's, JAX's and CuPy's arrays stay what they are, for costs in those libraries."""
    return hasattr(part, "__dlpack__") and not isinstance(part, np.ndarray)


def _values(part: Any) -> np.ndarray:
    return part.tocsr().data if sparse.issparse(part) else as_array(part)


def _is_finite(values: Any) -> bool:
    """The sum tells unless it overflows, and needs no temporary as large as the data."""
    if values.dtype == object:  # A nullable column of pandas marks a gap with its own NA.
        return not any(type(entry).__name__ == "NAType" for entry in values.flat)
    if not any(kind in str(values.dtype) for kind in ("float", "complex")):
        return True
    with np.errstate(all="ignore"):
        return bool(abs(values.sum()) < np.inf) or bool((abs(values) < np.inf).all())
