"""A stochastic problem that sees its point only through projected rows."""

from collections.abc import Callable
from typing import Any

from pymanopt_stochastic._geometry.trees import Point, TangentVector
from pymanopt_stochastic._problem.problem import StochasticProblem, check_manifold
from pymanopt_stochastic._problem.projected_loss import ProjectedLoss
from pymanopt_stochastic._pymanopt import Manifold


class ProjectionProblem(StochasticProblem):
    """A problem whose cost is `loss(rows @ first, *other_factors, *rest_of_batch)`.

    The rows may be sparse. `AdaptiveSGD`, and `StochasticGradientDescent` without momentum or
    averaging, then take the sparse step, which touches only the columns that occur in the batch.

    Args:
        manifold: `Stiefel(n, p)` or `Grassmann(n, p)`, real or complex, or a `Product` that starts
            with one.
        loss: The mean loss of a batch, from its projected rows, of shape (rows, p).
        data: As for `StochasticProblem`. The rows, with n columns, are the batch itself or the
            first part of a tuple. The other parts go to `loss`.
        loss_gradient: The derivative of `loss` by the projected rows, called like `loss`. On a
            `Product` it returns one array for each factor. By default autograd finds it, which
            takes longer than a small sparse step does.
        preconditioner: As in Pymanopt.
        piece_size: As for `StochasticProblem`.
    """

    def __init__(
        self,
        manifold: Manifold,
        loss: Callable[..., Any],
        data: Any,
        *,
        loss_gradient: Callable[..., Any] | None = None,
        preconditioner: Callable[[Point, TangentVector], TangentVector] | None = None,
        piece_size: int | str | None = "auto",
    ) -> None:
        check_manifold(manifold)
        self._projected = ProjectedLoss(manifold, loss, loss_gradient)
        super().__init__(
            manifold,
            self._projected.cost,
            data,
            euclidean_gradient=self._projected.gradient,
            preconditioner=preconditioner,
            piece_size=piece_size,
        )
        self._functions.together = self._projected.cost_and_gradient
        self._has_exact_hessian = loss_gradient is None
        for batch in self._source.monitored:
            self._projected.unpack(batch)  # Checks the shape.
