"""JAX's compiled code, which lasts for one run."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pymanopt_stochastic._geometry.trees import leaves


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
