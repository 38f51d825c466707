"""The user's cost in each library: its value, its gradient, and the device that it runs on.

Every function here takes the arrays of a point, and then a batch.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import autograd
import autograd.numpy as anp
import numpy as np
from autograd.tracer import isbox
from scipy import sparse

from pymanopt_stochastic._arrays import Array, has_doubles, is_complex, is_on_device, is_tensor
from pymanopt_stochastic._checks import one_number
from pymanopt_stochastic._geometry.trees import leaves
from pymanopt_stochastic._problem import differences
from pymanopt_stochastic._problem.batches import Batch
from pymanopt_stochastic._problem.compiled import Compiled
from pymanopt_stochastic._pymanopt import Decorator, Manifold, decorators


class Backend:
    """Any library, through one of Pymanopt's decorators. The subclasses go the direct way."""

    #: Where the cost runs, if that is not the host.
    device: Any = None
    #: The error of its gradients, if that is more than rounding.
    precision = 0.0

    def __init__(self, cost: Callable[..., Any], manifold: Manifold, decorator: Decorator) -> None:
        self.cost, self.manifold, self.decorator = cost, manifold, decorator
        self._arguments = tuple(range(manifold.num_values))

    def __call__(self, *arguments: Any) -> Any:
        """The cost, in a form that the library itself can differentiate."""
        return self.cost(*arguments)

    def value(self, *arguments: Any) -> Any:
        return self.decorated(arguments[-1])(*arguments[:-1])

    def array(self, *arguments: Any) -> Any:
        """`value`, for a function that gives an array, which stays on its device."""
        return self.value(*arguments)

    def value_and_gradient(self, *arguments: Any) -> tuple[Any, Sequence[Array]]:
        slopes = self.decorated(arguments[-1]).get_gradient_operator()(*arguments[:-1])
        return self.value(*arguments), slopes if len(self._arguments) > 1 else [slopes]

    def decorated(self, batch: Batch) -> Any:
        """The cost on one batch, as Pymanopt takes it."""
        return self.decorator(self.manifold)(lambda *point: self(*point, batch))

    def find_device(self, arrays: Any) -> None:
        """Adopt that of the data or of a start, unless there is one already."""

    def on_device(self) -> Array:
        """An empty array on the device."""
        raise NotImplementedError

    def compiling(self) -> Any:
        """A context within which the cost may be blind to any change but of its arguments."""
        return nullcontext()


class NumPy(Backend):
    precision = differences.PRECISION

    def value(self, *arguments: Any) -> Any:
        return self(*arguments)

    def value_and_gradient(self, *arguments: Any) -> tuple[Any, Sequence[Array]]:
        *point, batch = arguments
        return differences.central_differences(lambda *x: one_number(self.cost(*x, batch)), point)


class Autograd(NumPy):
    precision = 0.0

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.cost(*arguments)
        except (TypeError, ValueError) as error:
            # SciPy refuses len(batch) even in a plain call, which comes before any gradient.
            is_known = any(map(isbox, arguments)) or "length is ambiguous" in str(error)
            batch = list(leaves(arguments[-1])) if is_known else []
            if any(map(sparse.issparse, batch)):
                advice = (
                    "Autograd cannot multiply by a sparse batch. For a cost of batch @ point on "
                    "Stiefel or Grassmann use ProjectionProblem, which is far faster too. "
                    "Otherwise call batch.toarray(), or give euclidean_gradient and count the rows "
                    "with batch.shape[0]."
                )
            elif any(map(is_tensor, batch)):
                advice = "The batch holds tensors, so pass backend=pymanopt.function.pytorch."
            else:
                raise
            raise ValueError(f"The cost failed on its batch ({error}). {advice}") from error

    def value_and_gradient(self, *arguments: Any) -> tuple[Any, Sequence[Array]]:
        value, slopes = self._differentiated(*arguments)
        return value, [np.conj(slope) for slope in slopes]

    @cached_property
    def _differentiated(self) -> Callable[..., Any]:
        return autograd.value_and_grad(self._traced, self._arguments)

    def _traced(self, *arguments: Any) -> Any:
        value = one_number(self(*arguments))
        return 0 * anp.real(anp.sum(arguments[0])) if _is_zero(value) else value


class Jax(Backend):
    def __init__(self, cost: Callable[..., Any], manifold: Manifold, decorator: Decorator) -> None:
        import jax

        super().__init__(cost, manifold, decorator)
        self._value = Compiled(cost)
        self._differentiated = Compiled(
            jax.value_and_grad(lambda *given: one_number(cost(*given)) + 0.0, self._arguments)
        )

    def value(self, *arguments: Any) -> Any:
        return self._value(*arguments)

    def value_and_gradient(self, *arguments: Any) -> tuple[Any, Sequence[Array]]:
        value, slopes = self._differentiated(*arguments)
        return value, [slope.conj() if is_complex(slope) else slope for slope in slopes]

    def find_device(self, arrays: Any) -> None:
        """A point of NumPy's follows data that is spread over several devices."""
        import jax

        for part in leaves(jax.numpy.empty(0) if arrays is None else arrays):
            if isinstance(part, jax.Array) and len(part.devices()) == 1 and is_on_device(part):
                self.device = self.device or part.device

    def on_device(self) -> Array:
        import jax

        return jax.device_put(np.empty(0), self.device)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        with self._value.running(), self._differentiated.running():
            yield


class PyTorch(Backend):
    #: Whether a float32 batch needs a float32 point. It is cast only once the cost has refused it,
    #: since a cost may cast its batch instead.
    _casts = False

    def __call__(self, *arguments: Any) -> Any:
        *point, batch = arguments
        value = self._value([self._sent(part) for part in point], batch)
        if not is_tensor(value):
            return value
        # A module inside the cost leaves a graph even where no gradient is asked for.
        return (value if any(part.requires_grad for part in point) else value.detach()).cpu()

    def value(self, *arguments: Any) -> Any:
        return self(*map(_as_tensor, arguments[:-1]), arguments[-1])

    def array(self, *arguments: Any) -> Any:
        values = self._value([self._sent(_as_tensor(x)) for x in arguments[:-1]], arguments[-1])
        return values.detach() if is_tensor(values) else values

    def value_and_gradient(self, *arguments: Any) -> tuple[Any, Sequence[Array]]:
        """No parameter inside the cost gets a `grad`."""
        import torch

        point = [_as_tensor(part).requires_grad_() for part in arguments[:-1]]
        with torch.enable_grad():
            value = one_number(self._value([self._sent(part) for part in point], arguments[-1]))
        if _is_zero(value):
            return 0.0, [torch.zeros_like(part) for part in point]
        if not (is_tensor(value) and value.requires_grad):
            raise ValueError(
                "The cost must be one number that PyTorch can differentiate with respect to the "
                f"point, not {value!r}. Compute it in PyTorch throughout, with no item(), "
                "detach() or NumPy."
            )
        slopes = torch.autograd.grad(value, point, materialize_grads=True)
        return value.detach(), slopes

    def find_device(self, arrays: Any) -> None:
        import torch

        for part in list(filter(is_tensor, leaves(arrays))) or [torch.empty(0)]:
            if is_on_device(part):
                self.device = self.device or part.device

    def on_device(self) -> Array:
        import torch

        return torch.empty(0, device=self.device)

    def _sent(self, part: Array) -> Array:
        if self.device is None or part.device == self.device:
            return part
        if not has_doubles(self.on_device()):
            part = part.cfloat() if part.is_complex() else part.float()
        return part.to(self.device)

    def _value(self, point: list[Array], batch: Batch) -> Any:
        try:
            return self.cost(*(_cast(point, batch) if self._casts else point), batch)
        except (AttributeError, RuntimeError, TypeError) as error:
            if "numpy" in str(error).lower():
                raise ValueError(
                    f"The cost mixes NumPy with PyTorch ({error}). With the PyTorch backend, give "
                    "the data as tensors, such as torch.as_tensor(data), and compute in PyTorch "
                    "throughout."
                ) from error
            if "same device" in str(error) and not is_on_device(point[0]):
                raise ValueError(
                    f"The point is on the CPU, and the cost needs it elsewhere ({error}). Give "
                    "data or initial_point as tensors on that device, or call "
                    "torch.set_default_device."
                ) from error
            if all(map(operator.is_, _cast(point, batch), point)):
                raise
        value, self._casts = self.cost(*_cast(point, batch), batch), True
        return value


_BACKENDS = {
    decorators.numpy: NumPy,
    decorators.autograd: Autograd,
    decorators.jax: Jax,
    decorators.pytorch: PyTorch,
}


def backend_for(cost: Callable[..., Any], manifold: Manifold, decorator: Decorator) -> Backend:
    return _BACKENDS.get(decorator, Backend)(cost, manifold, decorator)


def _is_zero(value: Any) -> bool:
    """Whether a cost is a plain 0, as where the penalty is all that there is to minimise."""
    return isinstance(value, int | float) and not value


def _as_tensor(array: Array) -> Array:
    import torch

    return array.detach() if is_tensor(array) else torch.from_numpy(np.array(array))


def _cast(point: list[Array], batch: Batch) -> list[Array]:
    model = next(filter(_is_real_tensor, leaves(batch)), None)
    if model is None:
        return point
    return [part.to(model.dtype) if _is_real_tensor(part) else part for part in point]


def _is_real_tensor(value: Any) -> bool:
    return is_tensor(value) and value.is_floating_point()
