"""A Pymanopt problem whose cost is a mean over data."""

import math
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import autograd
import numpy as np
import pymanopt
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic._manifolds.general import REAL_ANSWER, Family
from pymanopt_stochastic._manifolds.geometry import Geometry
from pymanopt_stochastic._manifolds.trees import (
    Point,
    TangentVector,
    as_array,
    has_complex,
    leaves,
    tree_map,
)
from pymanopt_stochastic._problems.backends import MixedCost
from pymanopt_stochastic._problems.batches import Batch, count_rows
from pymanopt_stochastic._problems.streams import as_source


class StochasticProblem(pymanopt.Problem):
    """Minimise the mean of a cost over data.

    This is an ordinary Pymanopt problem too. Its `cost` and derivatives are those of all the
    data, or of one fixed sample where the data is drawn or streamed.

    Args:
        manifold: Any Pymanopt manifold.
        cost: A plain function `cost(*point, batch)` that returns the batch's mean cost. As in
            Pymanopt, it takes one argument for each array of the point.
        data: One of

            - an array, a sparse matrix, or a tuple of those with equal row counts. A batch is
              some of their rows, taken in shuffled passes;
            - a `Stratified` view of such data;
            - a sampler `(rng, batch_size) -> batch`;
            - any other iterable of batches, such as a list or a generator, which is read once;
            - `Epochs` of such a list, or of a `DataLoader`.
        euclidean_gradient: Called like `cost`, on NumPy arrays. By default the backend
            differentiates `cost`.
        riemannian_gradient: The same, for a gradient that is already a tangent vector.
        euclidean_hessian: `(*point, *vector, batch)`, the Hessian times a vector. Without it,
            the backend or differences of the gradient serve.
        preconditioner: As in Pymanopt: `(point, tangent_vector)`, times an estimate of the
            inverse Hessian.
        piece_size: The most rows of an array that `problem.cost` and its derivatives take at
            once. **A cost that couples rows, such as one on all pairs, changes with this**, as
            it does with an optimizer's `batch_size`. None takes all the rows in one piece.
            `"auto"` is 2,048, though `solve` takes more of a cost that it finds to be a plain mean.
        backend: The decorator from `pymanopt.function` for the library that `cost` is written
            in. The point is converted for it, and the batch is passed as it is.
    """

    def __init__(
        self,
        manifold: Manifold,
        cost: Callable[..., Any],
        data: Any,
        *,
        euclidean_gradient: Callable[..., Any] | None = None,
        riemannian_gradient: Callable[..., Any] | None = None,
        euclidean_hessian: Callable[..., Any] | None = None,
        preconditioner: Callable[[Point, TangentVector], TangentVector] | None = None,
        piece_size: int | str | None = "auto",
        backend: Callable[..., Any] = pymanopt.function.autograd,
    ) -> None:
        check_manifold(manifold)
        given = {
            "euclidean_gradient": euclidean_gradient,
            "riemannian_gradient": riemannian_gradient,
            "euclidean_hessian": euclidean_hessian,
        }
        self._derivatives = {name: f for name, f in given.items() if f is not None}
        for name, function in {"cost": cost, **self._derivatives}.items():
            if not callable(function) or hasattr(function, "get_gradient_operator"):
                raise ValueError(
                    f"{name} must be a plain function that takes the batch last, with no "
                    "decorator from pymanopt.function. Pass that as backend."
                )
        if euclidean_hessian and riemannian_gradient:
            raise ValueError("euclidean_hessian needs the Euclidean gradient, not the Riemannian.")
        if not (preconditioner is None or callable(preconditioner)):
            raise ValueError("preconditioner must be a function of a point and a tangent vector.")
        self._geometry = Geometry(manifold)
        self._batch_cost = cost = MixedCost(cost)
        self._batch_gradient = euclidean_gradient or riemannian_gradient
        self._has_exact_hessian = bool(euclidean_hessian) or not self._batch_gradient
        self._decorate_cost = backend(manifold)
        self._decorate_derivative = pymanopt.function.numpy(manifold)
        # Pymanopt's wrappers take longer than a small step, and NumPy's arrays do not need them.
        self._takes_arrays = backend in (pymanopt.function.autograd, pymanopt.function.numpy)
        self._by_autograd = backend is pymanopt.function.autograd and autograd.value_and_grad(
            finite(cost), tuple(range(manifold.num_values))
        )
        self._source = as_source(data, piece_size)
        functions = self._functions(cost, self._source.evaluation)
        super().__init__(manifold, **functions, preconditioner=preconditioner)
        if has_complex(self._source.monitored[0]) and not has_complex(
            [factor.model for factor in self._geometry.factors]
        ):
            warnings.warn(REAL_ANSWER.format("The data", manifold), stacklevel=2)

    @property
    def euclidean_gradient(self) -> Callable[[Point], Any]:
        """Batch by batch, as differentiating their mean would hold every batch's graph at once."""
        return self._batch_by_batch("euclidean_gradient")

    @property
    def euclidean_hessian(self) -> Callable[[Point, TangentVector], Any]:
        return self._batch_by_batch("euclidean_hessian")

    @property
    def riemannian_gradient(self) -> Callable[[Point], TangentVector]:
        return self._tangent_gradient

    @property
    def riemannian_hessian(self) -> Callable[[Point, TangentVector], TangentVector]:
        return self._tangent_hessian

    def batch_cost(self, point: Point, batch: Batch) -> float:
        """The mean cost of one batch."""
        return as_number(self._raw_cost(point, batch))

    def batch_gradient(self, point: Point, batch: Batch) -> TangentVector:
        """The Riemannian gradient on one batch.

        Raises:
            FloatingPointError: If differentiating meets a cost that is NaN or infinite.
        """
        return self._as_tangent(point, self._raw_gradient(point, batch))

    def _raw_cost(self, point: Point, batch: Batch) -> Any:
        if self._takes_arrays:
            return self._batch_cost(*leaves(point), batch)
        return self._restricted(self._batch_cost, batch).cost(point)

    def _raw_gradient(self, point: Point, batch: Batch) -> Any:
        """The gradient that the user gave, or else the Euclidean one."""
        if self._batch_gradient:
            return self._grouped(self._batch_gradient(*leaves(point), batch))
        if self._by_autograd:
            return self._raw_cost_and_gradient(point, batch)[1]
        return self._restricted(finite(self._batch_cost), batch).euclidean_gradient(point)

    def _raw_cost_and_gradient(self, point: Point, batch: Batch) -> tuple[Any, Any]:
        """Both at once, where they have work in common."""
        if self._batch_gradient or not self._by_autograd:
            return self._raw_cost(point, batch), self._raw_gradient(point, batch)
        cost, slopes = self._by_autograd(*leaves(point), batch)
        slopes = [slope.conj() for slope in slopes]
        return cost, slopes[0] if self.manifold.point_layout == 1 else self._grouped(slopes)

    def _grouped(self, arrays: Any) -> Any:
        """A gradient with an entry for each factor, from one with an entry for each array."""
        layout, count = self.manifold.point_layout, self.manifold.num_values
        if layout == 1:
            return as_array(arrays)
        if not isinstance(arrays, list | tuple) or len(arrays) != count:
            raise ValueError(f"The gradient must be a list of {count} arrays, as the point has.")
        parts = map(as_array, arrays)
        if not self._geometry.is_product:
            return list(parts)
        return [next(parts) if size == 1 else [next(parts) for _ in range(size)] for size in layout]

    def _as_tangent(self, point: Point, raw_gradient: Any) -> TangentVector:
        if "riemannian_gradient" in self._derivatives:
            return self._geometry.given_gradient(point, raw_gradient)
        return self._geometry.riemannian(point, raw_gradient)

    def _tangent_gradient(self, point: Point) -> TangentVector:
        if "riemannian_gradient" in self._derivatives:
            return self._as_tangent(point, super().riemannian_gradient(point))
        return self._as_tangent(point, self.euclidean_gradient(point))

    def _tangent_hessian(self, point: Point, vector: TangentVector) -> TangentVector:
        geometry = self._geometry
        if self._has_exact_hessian and all(factor.has_hessian for factor in geometry.factors):
            try:
                image = self._converted_hessian(point, vector)
                return geometry.as_vector(point, geometry.map(_tangent_part, point, image))
            except NotImplementedError:  # The manifold cannot convert it.
                pass
        if not (norm := geometry.norm(point, vector)):
            return vector
        radius = math.hypot(*geometry.split(geometry.map(lambda f, x: f.radius(x), point))) or 1.0
        step = float(np.finfo(next(leaves(point)).dtype).eps) ** (1 / 3) * radius / norm
        ahead, behind = (
            geometry.carry(there, point, self.riemannian_gradient(there))
            for there in (geometry.retract(point, t * vector) for t in (step, -step))
        )
        return (ahead - behind) / (2 * step)

    def _converted_hessian(self, point: Point, vector: TangentVector) -> TangentVector:
        ambient = vector
        if self._geometry.is_product:  # Pymanopt embeds the vector of a rotation only outside one.
            ambient = self._geometry.map(lambda f, x, v: f.manifold.embedding(x, v), point, vector)
        derivatives = self.euclidean_gradient(point), self.euclidean_hessian(point, ambient)
        return self.manifold.euclidean_to_riemannian_hessian(point, *derivatives, vector)

    def _batch_by_batch(self, name: str) -> Callable[..., Any]:
        def on_batch(*arguments: Any) -> Any:
            return getattr(self._restricted(self._batch_cost, arguments[-1]), name)(*arguments[:-1])

        return mean_over(on_batch, self._source.evaluation)

    def _restricted(self, cost: Callable[..., Any], batch: Batch) -> pymanopt.Problem:
        return pymanopt.Problem(self.manifold, **self._functions(cost, [batch]))

    def _functions(self, cost: Callable[..., Any], batches: Iterable[Batch]) -> dict[str, Any]:
        derivatives = {
            name: self._decorate_derivative(mean_over(derivative, batches))
            for name, derivative in self._derivatives.items()
        }
        return {"cost": self._decorate_cost(mean_over(cost, batches)), **derivatives}


def _tangent_part(factor: Family, point: Point, vector: TangentVector) -> TangentVector:
    """Rounding off the tangent space would grow in Pymanopt's conjugate gradients."""
    return factor.project(point, vector)


def check_manifold(manifold: object) -> None:
    if not isinstance(manifold, Manifold):
        raise ValueError(f"manifold must be a Pymanopt manifold, not {manifold!r}.")


def mean_over(function: Callable[..., Any], batches: Iterable[Batch]) -> Callable[..., Any]:
    """Close a function over batches, each weighted by its rows."""

    def mean(*point: Any) -> Any:
        if isinstance(batches, list) and len(batches) == 1:
            return function(*point, batches[0])
        total, rows = None, 0
        for batch in batches:
            value, count = function(*point, batch), count_rows(batch)
            if rows:
                value = tree_map(partial(_blend, count / (rows + count)), total, value)
            total, rows = value, rows + count
        return total

    return mean


def _blend(share: float, old: Any, new: Any) -> Any:
    return (1 - share) * old + share * new


def as_number(cost: Any) -> float:
    if cost is None or (cost := as_array(cost)).size != 1:
        raise ValueError(
            f"The cost must be one number, the mean over the batch, not {type(cost).__name__} of "
            f"shape {np.shape(cost)}."
        )
    if abs(cost.imag) > 1e-6 * abs(cost.real):
        raise ValueError(f"The cost must be real, not {cost.item()}. Take abs() or the real part.")
    return float(cost.real.item())


def finite(cost: Callable[..., Any]) -> Callable[..., Any]:
    """Check the value that differentiation computes anyway: a NaN can have a finite gradient."""

    def checked(*arguments: Any) -> Any:
        value = cost(*arguments)
        if not -math.inf < value < math.inf:
            raise FloatingPointError("The cost is NaN or infinite.")
        return value

    return checked
