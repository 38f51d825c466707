"""What each backend needs: a point that mixes with the user's batch, or a compiled cost."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from autograd.tracer import isbox
from scipy import sparse

from pymanopt_stochastic._geometry.trees import is_tensor, leaves
from pymanopt_stochastic._problem.devices import device_of


@dataclass
class MixedCost:
    """The user's cost. A point of tensors goes to the batch's device, and the value comes back.

    A float32 batch gets a float32 point, if it needs one. It is cast only once the cost has
    refused it, since a cost may cast its batch instead.
    """

    cost: Callable[..., Any]
    casts: bool = False

    def __call__(self, *arguments: Any) -> Any:
        *point, batch = arguments
        if is_tensor(point[0]) and (device := _torch_device(batch)):
            point = [part.to(device) for part in point]
        if not is_tensor(value := self._value(point, batch)):
            return value
        # A module inside the cost leaves a graph even where no gradient is asked for.
        is_plain = not any(is_tensor(part) and part.requires_grad for part in point)
        return (value.detach() if is_plain else value).cpu()

    def _value(self, point: list[Any], batch: Any) -> Any:
        try:
            return self.cost(*(_cast(point, batch) if self.casts else point), batch)
        except RuntimeError:
            if all(new is old for new, old in zip(_cast(point, batch), point, strict=True)):
                raise
        except (TypeError, ValueError) as error:
            if any(map(isbox, point)) and any(map(sparse.issparse, leaves(batch))):
                raise ValueError(
                    f"Autograd could not differentiate the cost ({error}). It cannot multiply by "
                    "a sparse batch. For a cost of batch @ point use ProjectionProblem, which is "
                    "far quicker too. Otherwise give euclidean_gradient, or call batch.toarray()."
                ) from error
            if any(map(isbox, point)) and any(map(is_tensor, leaves(batch))):
                raise ValueError(
                    f"Autograd could not differentiate the cost ({error}). The batch holds "
                    "tensors, so pass backend=pymanopt.function.pytorch."
                ) from error
            raise
        value, self.casts = self.cost(*_cast(point, batch), batch), True
        return value


class Compiled:
    """A JAX function that is compiled while a run lasts. One that cannot be traced runs as it is.

    A trace freezes whatever else the function reads, such as a penalty's weight. So no code is kept
    from one run to the next.
    """

    def __init__(self, function: Callable[..., Any], run: uuid.UUID | None = None) -> None:
        self._function = function
        #: Tells one run's pickle from the next's, for a worker that keeps what it has unpickled.
        self._run = run
        #: What this run calls, by the arguments' shapes.
        self._codes: dict[Any, Any] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        outer = self._run
        self._run, self._codes = uuid.uuid4(), {}
        try:
            yield
        finally:
            self._run, self._codes = outer and uuid.uuid4(), {}

    def __call__(self, *arguments: Any) -> Any:
        if self._run is None:
            return self._function(*arguments)
        codes = self._codes
        kind = tuple((np.shape(part), getattr(part, "dtype", None)) for part in leaves(arguments))
        if kind not in codes:
            codes[kind] = self._traced(arguments)
        return codes[kind](*arguments)

    def _traced(self, arguments: tuple[Any, ...]) -> Any:
        import jax

        code = jax.jit(lambda *given: self._function(*given))  # JAX keeps a trace for each object.
        try:
            code.lower(*arguments)
        except Exception:  # It branches on a value, say. If it is at fault, it will fail again.
            return self._function
        return code

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._function, self._run)


def torch_value_and_grad(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    """By each of NumPy's arrays before the batch. No parameter inside the cost gets a `grad`."""
    import torch

    *point, batch = arguments
    tensors = [torch.from_numpy(np.array(part)).requires_grad_() for part in point]
    with torch.enable_grad():
        value = function(*tensors, batch)
    if not (is_tensor(value) and value.requires_grad and value.numel() == 1):
        raise ValueError(
            "The cost must be one number that PyTorch can differentiate by the point, not "
            f"{value!r}. Compute it in PyTorch throughout, with no item(), detach() or NumPy."
        )
    return value, torch.autograd.grad(value, tensors, materialize_grads=True)


def _torch_device(batch: Any) -> Any:
    """That of the batch's tensors, or else PyTorch's default. None for the host."""
    import torch

    return device_of([part for part in leaves(batch) if is_tensor(part)] or torch.empty(0))


def _cast(point: list[Any], batch: Any) -> list[Any]:
    model = next(filter(_is_real_tensor, leaves(batch)), None)
    return [
        part.to(model) if model is not None and _is_real_tensor(part) else part for part in point
    ]


def _is_real_tensor(value: Any) -> bool:
    return is_tensor(value) and value.is_floating_point()
