"""The adapter to Pymanopt. No other module imports it, or relies on what it keeps private."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pymanopt import Problem, manifolds
from pymanopt import function as decorators
from pymanopt.manifolds import Product
from pymanopt.manifolds.manifold import Manifold, RiemannianSubmanifold
from pymanopt.optimizers.optimizer import Optimizer, OptimizerResult

__all__ = [
    "Manifold",
    "Optimizer",
    "OptimizerResult",
    "Problem",
    "Product",
    "RiemannianSubmanifold",
    "decorators",
    "manifolds",
]

#: One of `pymanopt.function`'s decorators, which stands for the library that a cost is written in.
Decorator = Callable[..., Any]

_DIFFERENTIATING = {
    "Autograd": decorators.autograd,
    "Jax": decorators.jax,
    "PyTorch": decorators.pytorch,
}


def is_decorated(function: Callable[..., Any]) -> bool:
    """Whether a function, or one of a problem's, is one that the user wrote and decorated."""
    return hasattr(inspect.unwrap(function), "get_gradient_operator")


def undecorated_cost(problem: Problem) -> tuple[Callable[..., Any], Decorator] | None:
    """The user's own function, if autograd, JAX or PyTorch is to differentiate it.

    The decorated one takes and gives only NumPy's arrays, and forgets its value in a gradient.
    """
    if overrides(problem, Problem, "cost", "euclidean_gradient", "riemannian_gradient"):
        return None
    cost = inspect.unwrap(problem.cost)
    decorator = _DIFFERENTIATING.get(str(cost._backend))
    if not decorator or is_decorated(problem.riemannian_gradient):
        return None
    return (
        None if is_decorated(problem.euclidean_gradient) else (cost._original_function, decorator)
    )


def has_preconditioner(problem: Problem) -> bool:
    """A problem without one makes a function of its own, from its constructor's code."""
    code = getattr(problem.preconditioner, "__code__", None)
    return code is None or code not in Problem.__init__.__code__.co_consts


def overrides(instance: object, parent: type, *names: str) -> bool:
    """Whether an object's class has its own form of any of these methods or properties."""
    return any(getattr(type(instance), name) is not getattr(parent, name) for name in names)


def new_log(optimizer: Optimizer, **parameters: Any) -> tuple[Any, Callable[..., None]]:
    """A log in Pymanopt's form, and what adds an entry. Pymanopt would keep it on the optimizer."""
    keeper = copy.copy(optimizer)
    keeper._initialize_log(optimizer_parameters=parameters)
    return keeper._log, keeper._add_log_entry


@contextmanager
def borrowed_global_generator(seed: int) -> Iterator[None]:
    """Pymanopt draws from NumPy's global generator. Seed it, and hand it back as it was."""
    found = np.random.get_state()
    try:
        np.random.seed(seed)
        yield
    finally:
        np.random.set_state(found)
