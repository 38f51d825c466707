"""Arrays of NumPy, PyTorch, JAX and CuPy, on the host or on a device such as a GPU."""

from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_cupy_array, is_jax_array
from array_api_compat import numpy as numpy_namespace
from scipy import sparse

Array = Any


def namespace(array: Array) -> Any:
    """The array API's functions for an array's library. A Python number counts as NumPy's."""
    if isinstance(array, (np.ndarray, np.generic, float, int)):
        return numpy_namespace
    if is_tensor(array):  # torch.compile warns of the caches in `array_namespace`.
        import array_api_compat.torch as torch_namespace

        return torch_namespace
    return array_namespace(array)


def is_tensor(value: Any) -> bool:
    """Whether this is PyTorch's, without importing PyTorch."""
    return hasattr(value, "requires_grad")


def is_on_device(value: Any) -> bool:
    """Whether this is an array outside the host's memory."""
    device = getattr(value, "device", "cpu")
    # PyTorch names the kind `type`, JAX names it `platform`, and NumPy's device is its name.
    return getattr(device, "type", getattr(device, "platform", device)) != "cpu"


def as_array(value: Any) -> np.ndarray:
    """A NumPy array from a list, another library's array, a sparse matrix or a data frame.

    Numbers of mixed types, as in a data frame with a boolean column, become floats.
    """
    if type(value) is not np.ndarray:
        if sparse.issparse(value):
            value = value.toarray()
        elif is_tensor(value):  # NumPy has no bfloat16.
            value = (value.float() if "bfloat" in str(value.dtype) else value).numpy(force=True)
        elif hasattr(value, "get") and is_cupy_array(value):
            value = value.get()
        value = np.asarray(value)
    if value.dtype == object and all(isinstance(entry, Real | np.bool_) for entry in value.flat):
        return value.astype(float)
    return value


def beside(model: Array, array: Any, dtype: Any = None) -> Array:
    """An array in the library and on the device of a model. One that is there is not copied."""
    if isinstance(model, np.ndarray):
        return as_array(array) if dtype is None else as_array(array).astype(dtype, copy=False)
    if isinstance(array, np.ndarray):  # PyTorch takes no read-only array, or negative stride.
        array = np.require(array, requirements=["C", "W"])
    return namespace(model).asarray(array, dtype=dtype, device=model.device)


def has_doubles(model: Array) -> bool:
    """Whether an array's device has double precision, which Apple's GPUs lack."""
    return _has_doubles(namespace(model), model.device)


@cache
def _has_doubles(xp: Any, device: Any) -> bool:
    return "float64" in xp.__array_namespace_info__().dtypes(device=device)


def in_double(array: Array) -> Array:
    xp = namespace(array)
    return xp.astype(array, xp.complex128 if is_complex(array) else xp.float64, copy=False)


def is_complex(array: Any) -> bool:
    if type(array) is np.ndarray:
        return array.dtype.kind == "c"
    return "complex" in str(getattr(array, "dtype", ""))


def epsilon(array: Array) -> float:
    """The rounding error of an array's type."""
    return _epsilon(namespace(array), array.dtype)


@cache
def _epsilon(xp: Any, dtype: Any) -> float:
    return float(xp.finfo(dtype).eps)


def dot(first: Array, second: Array) -> Any:
    """The real part of the sum of products, as a NumPy number, which may be divided by 0."""
    if type(first) is np.ndarray:
        return np.vdot(first, second).real
    return np.float64(float(namespace(first).vecdot(first.ravel(), second.ravel()).real))


def hypot(first: Any, second: Any) -> Any:
    """Of two arrays, or of a number and an array."""
    if isinstance(second, float | np.ndarray):
        return np.hypot(first, second)
    return namespace(second).hypot(beside(second, first, second.dtype), second)


def at_least(array: Array, least: float) -> Array:
    return array.clip(least, None)


def identity_like(matrices: Array) -> Array:
    """The identity with as many columns, in the same type and place."""
    size = matrices.shape[-1]
    if type(matrices) is np.ndarray:
        return np.eye(size, dtype=matrices.dtype)
    return namespace(matrices).eye(size, dtype=matrices.dtype, device=matrices.device)


def with_row(matrix: Array, index: int, row: Array) -> Array:
    """The matrix with one row replaced, in place where its library allows that."""
    if type(matrix) is not np.ndarray and is_jax_array(matrix):
        return matrix.at[index].set(row)
    matrix[index] = row
    return matrix
