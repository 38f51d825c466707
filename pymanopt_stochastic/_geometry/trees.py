"""Points, tangent vectors and batches: each is an array, or lists and tuples of arrays."""

import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

Point = Any
TangentVector = Any


def leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        for branch in tree:
            yield from leaves(branch)
    else:
        yield tree


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply a function leaf by leaf. The containers are of the first tree's classes."""
    if type(tree) is dict:
        return {key: tree_map(function, tree[key], *(o[key] for o in others)) for key in tree}
    if not isinstance(tree, list | tuple):
        return function(tree, *others)
    branches = [tree_map(function, *group) for group in zip(tree, *others, strict=True)]
    return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)


def shapes(tree: Any) -> list[tuple[int, ...]]:
    return [part.shape for part in leaves(tree)]


def describe(found: list[tuple[int, ...]]) -> str:
    return ", ".join(map(str, found))


def is_tensor(value: Any) -> bool:
    """Whether this is PyTorch's, without importing PyTorch."""
    return hasattr(value, "requires_grad")


def as_array(value: Any) -> np.ndarray:
    """A plain array from a list, a tensor, a sparse matrix or a data frame.

    Numbers of mixed types, as in a data frame with a boolean column, become floats.
    """
    if type(value) is not np.ndarray:
        if sparse.issparse(value):
            value = value.toarray()
        if is_tensor(value) and "bfloat" in str(value.dtype):  # NumPy has no such type.
            value = value.float()
        if is_tensor(value):
            value = value.numpy(force=True)
        elif hasattr(value, "get") and hasattr(value, "device"):  # CuPy's.
            value = value.get()
        value = np.asarray(value)
    if value.dtype == object and all(isinstance(entry, Real | np.bool_) for entry in value.flat):
        return value.astype(float)
    return value


def as_arrays(tree: Any) -> Any:
    """Arrays are not copied. A factored point is multiplied out."""
    return tree_map(np.asarray, tree)


def has_complex(tree: Any) -> bool:
    """Whether any array, sparse matrix or tensor is complex."""
    return any("complex" in str(getattr(part, "dtype", "")) for part in leaves(tree))


def magnitude(tree: Any) -> float:
    """The largest absolute entry."""
    return max(float(np.abs(part).max(initial=0)) for part in leaves(tree))


def divided(tree: Any, divisor: Any) -> Any:
    """Each leaf over a divisor, or 0 where that is 0."""
    divisor = np.where(divisor == 0, np.inf, divisor)
    return tree_map(lambda part: part / divisor, tree)


def length(tree: Any) -> float:
    """The root of the sum of the squared entries."""
    if type(tree) is np.ndarray:
        return math.sqrt(np.vdot(tree, tree).real)
    return math.hypot(*map(np.linalg.norm, leaves(tree)))


def norms(array: np.ndarray, axis: int | tuple[()] | None) -> np.ndarray:
    """The lengths along an axis, at any scale that floating point can hold."""
    scale = magnitude(array) or 1.0
    return scale * np.sqrt(np.sum(np.abs(array / scale) ** 2, axis, keepdims=True))


def adjoint(matrices: np.ndarray) -> np.ndarray:
    """The conjugate transpose of a matrix, or of each in a stack."""
    return matrices.swapaxes(-1, -2).conj()


def skew(matrices: np.ndarray) -> np.ndarray:
    return (matrices - adjoint(matrices)) / 2
