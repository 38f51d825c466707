"""The adapter to Pymanopt. No other module imports it, or relies on what it keeps private."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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


def decorator_of(problem: Problem) -> Decorator:
    """That of the cost's library. A cost that the problem itself computes counts as NumPy's."""
    backend = getattr(inspect.unwrap(problem.cost), "_backend", None)
    return _DIFFERENTIATING.get(str(backend), decorators.numpy)


def undecorated_cost(problem: Problem) -> Callable[..., Any] | None:
    """The user's own function, unless the problem has a gradient of its own.

    The decorated one takes and gives only NumPy's arrays, and forgets its value in a gradient.
    """
    if overrides(problem, Problem, "cost", "euclidean_gradient", "riemannian_gradient"):
        return None
    cost = inspect.unwrap(problem.cost)
    if str(cost._backend) not in (*_DIFFERENTIATING, "NumPy"):
        return None
    with suppress(NotImplementedError):  # NumPy's backend has no gradient to offer.
        if is_decorated(problem.riemannian_gradient) or is_decorated(problem.euclidean_gradient):
            return None
    return cost._original_function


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
