"""A Pymanopt problem whose cost is a mean over data."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import pymanopt
from pymanopt.manifolds.manifold import Manifold

from pymanopt_stochastic._geometry.general import REAL_ANSWER, Family
from pymanopt_stochastic._geometry.geometry import Geometry
from pymanopt_stochastic._geometry.trees import (
    Point,
    TangentVector,
    as_array,
    has_complex,
    leaves,
)
from pymanopt_stochastic._problem.all_rows import AllRows
from pymanopt_stochastic._problem.batch_cost import BatchCost
from pymanopt_stochastic._problem.batches import Batch
from pymanopt_stochastic._problem.streams import as_source


class StochasticProblem(pymanopt.Problem):
    """Minimise the mean of a cost over data.

    This is an ordinary Pymanopt problem too. Its `cost` and derivatives are those of one call on
    all the rows, or of one fixed sample where the data is drawn or streamed.

    Args:
        manifold: Any Pymanopt manifold.
        cost: A plain function `cost(*point, batch)` that returns the batch's cost, usually a mean
            over its rows. As in Pymanopt, it takes one argument for each array of the point.
        data: One of

            - an array, a sparse matrix, or a tuple of those with equal row counts. A batch is
              some of their rows, taken in shuffled passes;
            - a Dask array, dense or with sparse blocks, or a tuple with some. A pass then sums over
              the blocks where they lie;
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
        piece_size: `"auto"` calls the cost once on all the rows. Where that is impossible, on Dask
            or for lack of memory, it takes the mean over pieces, and raises a ValueError if that
            differs from one call. A number asks for the mean over random pieces of at most so many
            rows, whatever the cost. None always makes one call, and `solve` then uses no batches.
        backend: The decorator from `pymanopt.function` for the library that `cost` is written
            in. The point is converted for it and sent to the data's device, and the batch is passed
            as it is. A JAX cost is compiled for a run, so what else it reads must not change until
            that ends.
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
        self._on_batch = on_batch = BatchCost(manifold, cost, self._derivatives, backend)
        self._has_exact_hessian = bool(euclidean_hessian) or not on_batch.given_gradient
        self._source = as_source(data, piece_size)
        self._source.check(on_batch)
        self._all_rows = AllRows(self._source, on_batch)
        # Pymanopt checks these, and the properties below take their place.
        functions = on_batch.on_one_batch(self._source.monitored[0], on_batch.function)
        super().__init__(manifold, **functions, preconditioner=preconditioner)
        if has_complex(self._source.monitored[0]) and not has_complex(
            [factor.model for factor in self._geometry.factors]
        ):
            warnings.warn(REAL_ANSWER.format("The data", manifold), stacklevel=2)

    @property
    def cost(self) -> Callable[[Point], Any]:
        return partial(self._all_rows.mean, self._on_batch.cost)

    @property
    def euclidean_gradient(self) -> Callable[[Point], Any]:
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
        return as_number(self._on_batch.cost(point, batch))

    def batch_gradient(self, point: Point, batch: Batch) -> TangentVector:
        """The Riemannian gradient on one batch.

        Raises:
            FloatingPointError: If differentiating meets a cost that is NaN or infinite.
        """
        return self._as_tangent(point, self._on_batch.gradient(point, batch))

    def _as_tangent(self, point: Point, raw_gradient: Any) -> TangentVector:
        if "riemannian_gradient" in self._derivatives:
            return self._geometry.given_gradient(point, raw_gradient)
        return self._geometry.riemannian(point, raw_gradient)

    def _tangent_gradient(self, point: Point) -> TangentVector:
        if "riemannian_gradient" in self._derivatives:
            return self._as_tangent(point, self._batch_by_batch("riemannian_gradient")(point))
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
        """Differentiating the mean of pieces would hold every piece's graph at once."""
        return partial(self._all_rows.mean, partial(self._on_batch.derivative, name))


def _tangent_part(factor: Family, point: Point, vector: TangentVector) -> TangentVector:
    """Rounding off the tangent space would grow in Pymanopt's conjugate gradients."""
    return factor.project(point, vector)


@contextmanager
def compiling(problem: pymanopt.Problem) -> Iterator[None]:
    """Within this, a JAX cost is compiled, and so is blind to any change but of its arguments."""
    functions = problem._on_batch.compiled if isinstance(problem, StochasticProblem) else []
    with ExitStack() as stack:
        for function in functions:
            stack.enter_context(function.running())
        yield


def check_manifold(manifold: object) -> None:
    if not isinstance(manifold, Manifold):
        raise ValueError(f"manifold must be a Pymanopt manifold, not {manifold!r}.")


def as_number(cost: Any) -> float:
    if cost is None or (cost := as_array(cost)).size != 1:
        raise ValueError(
            f"The cost must be one number, the mean over the batch, not {type(cost).__name__} of "
            f"shape {np.shape(cost)}."
        )
    if abs(cost.imag) > 1e-6 * abs(cost.real):
        raise ValueError(f"The cost must be real, not {cost.item()}. Take abs() or the real part.")
    return float(cost.real.item())
