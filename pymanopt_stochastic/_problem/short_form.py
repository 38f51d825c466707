"""A problem from a manifold and a plain function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from pymanopt_stochastic._geometry.trees import Point, leaves
from pymanopt_stochastic._problem.problem import StochasticProblem
from pymanopt_stochastic._problem.tracing import autograd_fault
from pymanopt_stochastic._problem.whole import WholeProblem
from pymanopt_stochastic._pymanopt import Decorator, Manifold, Problem, decorators, is_decorated

Function = Callable[..., Any]


def as_problem(
    first: Any, cost: Function | None, data: Any, backend: Decorator, gradient: Function | None
) -> Problem:
    """From the arguments of `solve`, whose first is a manifold or else the whole problem."""
    if not isinstance(first, Manifold):
        is_alone = cost is None and data is None and gradient is None
        if not (isinstance(first, Problem) and is_alone and backend is decorators.autograd):
            raise ValueError(
                "Call solve with a manifold and a cost, or with a Pymanopt problem. A problem "
                "holds its own cost, data, backend and euclidean_gradient, so do not give those "
                f"with it. The first argument is {first!r}."
            )
        return first
    if not callable(cost) or is_decorated(cost):
        raise ValueError(
            f"In solve(manifold, cost), cost must be a plain function of the point, not {cost!r}. "
            "It takes no decorator from pymanopt.function: pass the decorator as the backend "
            "argument instead."
        )
    if backend not in (decorators.autograd, decorators.numpy, decorators.jax, decorators.pytorch):
        raise ValueError(
            "backend must be pymanopt.function.autograd, .numpy, .jax or .pytorch, not "
            f"{backend!r}."
        )
    if data is not None:
        return StochasticProblem(first, cost, data, backend=backend, euclidean_gradient=gradient)
    # Pymanopt refuses a function with keyword arguments, as `functools.partial` makes.
    slopes = gradient and decorators.numpy(first)(lambda *point: gradient(*point))
    return Problem(first, backend(first)(lambda *point: cost(*point)), euclidean_gradient=slopes)


def check_traceable(whole: WholeProblem, cost: Function, point: Point) -> None:
    """Raise a ValueError that names the way out, if autograd cannot differentiate the cost."""
    batch = [next(iter(whole.few_rows(point)))] if whole.has_data else []
    if not all(isinstance(part, np.ndarray) for part in leaves(batch)):
        with suppress(FloatingPointError):  # The backend has advice for sparse rows and tensors.
            whole.functions.value_and_slope(point, *batch)
    if fault := autograd_fault(lambda *parts: cost(*parts, *batch), list(leaves(point))):
        raise ValueError(
            f"The cost {fault} Write it with `import autograd.numpy as np`, or name its library as "
            "backend, or give euclidean_gradient. For a small point, "
            "backend=pymanopt.function.numpy takes central differences. To multiply by a sparse "
            "matrix on Stiefel or Grassmann, use ProjectionProblem."
        )
