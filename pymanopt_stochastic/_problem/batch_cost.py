"""The user's cost and its derivatives on one batch. It holds no data, so it can go to a worker."""

import math
from collections.abc import Callable
from typing import Any

import autograd
import pymanopt
from pymanopt.manifolds import Product
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic._geometry.trees import Point, as_array, leaves
from pymanopt_stochastic._problem.backends import Compiled, MixedCost, torch_value_and_grad
from pymanopt_stochastic._problem.batches import Batch, copied


class BatchCost:
    """The arguments are those of `StochasticProblem`. A gradient is Euclidean, unless given."""

    def __init__(
        self,
        manifold: Manifold,
        cost: Callable[..., Any],
        derivatives: dict[str, Callable[..., Any]],
        backend: Callable[..., Any],
    ) -> None:
        self.manifold, self.derivatives, self.backend = manifold, derivatives, backend
        self.given_cost = cost
        self.function: Callable[..., Any] = MixedCost(cost)
        self.given_gradient = derivatives.get(
            "euclidean_gradient", derivatives.get("riemannian_gradient")
        )
        #: Pymanopt's wrappers take longer than a small step, and NumPy's arrays do not need them.
        self.takes_arrays = backend in (pymanopt.function.autograd, pymanopt.function.numpy)
        #: Gives the cost and the given gradient at once, where they have work in common.
        self.together: Callable[[Point, Batch], tuple[Any, Any]] | None = None
        arguments, self._value_and_grad = tuple(range(manifold.num_values)), None
        self.compiled: list[Compiled] = []
        if backend is pymanopt.function.autograd:
            self._value_and_grad = autograd.value_and_grad(self.function, arguments)
        elif backend is pymanopt.function.jax:
            import jax

            self.compiled = [Compiled(cost), Compiled(jax.value_and_grad(cost, arguments))]
            self.function, self._value_and_grad = self.compiled

    def cost(self, point: Point, batch: Batch) -> Any:
        if self.takes_arrays or self._value_and_grad:
            return self.function(*leaves(point), batch)
        return self._on(batch, self.function).cost(point)

    def gradient(self, point: Point, batch: Batch) -> Any:
        if self.given_gradient:
            return copied(self._grouped(self.given_gradient(*leaves(point), batch)))
        return self.cost_and_gradient(point, batch)[1]

    def cost_and_gradient(self, point: Point, batch: Batch) -> tuple[Any, Any]:
        """Both from one evaluation, unless the gradient is given. A NaN can have a finite one."""
        if self.together:
            return self.together(point, batch)
        if self.given_gradient:
            return self.cost(point, batch), self.gradient(point, batch)
        if self._value_and_grad:
            cost, slopes = self._value_and_grad(*leaves(point), batch)
            gradient = self._from_slopes([as_array(slope).conj() for slope in slopes])
        elif self.backend is pymanopt.function.pytorch:
            cost, slopes = torch_value_and_grad(self.function, *leaves(point), batch)
            gradient = self._from_slopes(slopes)
        else:
            values = []

            def recorded(*arguments: Any) -> Any:
                values.append(self.function(*arguments))
                return values[-1]

            gradient, cost = self._on(batch, recorded).euclidean_gradient(point), values[-1]
        if not -math.inf < (cost := as_array(cost)).real < math.inf:
            raise FloatingPointError("The cost is NaN or infinite.")
        return cost, gradient

    def evaluate(self, point: Point, batch: Batch) -> Any:
        """The cost, with its gradient if it has one."""
        if self.backend is pymanopt.function.numpy and not self.given_gradient:
            return self.cost(point, batch)
        return self.cost_and_gradient(point, batch)

    def derivative(self, name: str, *arguments: Any) -> Any:
        """One of a Pymanopt problem's, by its name there. The batch comes last."""
        return copied(getattr(self._on(arguments[-1], self.function), name)(*arguments[:-1]))

    def on_one_batch(self, batch: Batch, cost: Callable[..., Any]) -> dict[str, Any]:
        """The arguments of a Pymanopt problem."""

        def bound(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *point: function(*point, batch)

        on_arrays = pymanopt.function.numpy(self.manifold)
        derivatives = {name: on_arrays(bound(given)) for name, given in self.derivatives.items()}
        return {"cost": self.backend(self.manifold)(bound(cost)), **derivatives}

    def _on(self, batch: Batch, cost: Callable[..., Any]) -> pymanopt.Problem:
        return pymanopt.Problem(self.manifold, **self.on_one_batch(batch, cost))

    def _from_slopes(self, slopes: Any) -> Any:
        return self._grouped(slopes[0] if self.manifold.point_layout == 1 else slopes)

    def _grouped(self, arrays: Any) -> Any:
        """A gradient with an entry for each factor, from one with an entry for each array."""
        layout, count = self.manifold.point_layout, self.manifold.num_values
        if layout == 1:
            return as_array(arrays)
        if not isinstance(arrays, list | tuple) or len(arrays) != count:
            raise ValueError(f"The gradient must be a list of {count} arrays, as the point has.")
        parts = map(as_array, arrays)
        if not isinstance(self.manifold, Product):
            return list(parts)
        return [next(parts) if size == 1 else [next(parts) for _ in range(size)] for size in layout]
