"""What a problem holds, and the ways to tell a minimum that several problems share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymanopt
from pymanopt.manifolds.manifold import Manifold
from scipy.linalg import orth

#: A point this near a minimum is at it.
NEAR = 1e-6
#: The same for a minimum that is flat to fourth order, where rounding hides the cost's rise.
NEAR_QUARTIC = np.finfo(float).eps ** 0.25


@dataclass(frozen=True)
class Case:
    """A problem, and the truth about its points.

    Attributes:
        manifold: Where the point lies.
        cost: A function of the factors, written in autograd's NumPy.
        is_minimum: Whether a point is a local minimum. It never asks the solver.
        start: None leaves the start to `solve`.
        best: The one local minimum that `solve` must reach from any seed, if there is such.
    """

    manifold: Manifold
    cost: Callable[..., Any]
    is_minimum: Callable[[Any], bool]
    start: Any = None
    best: Any = None

    def problem(self) -> pymanopt.Problem:
        return _problem(self.manifold, self.cost)


def is_near(found: Any, goal: Any, within: float = NEAR) -> bool:
    """Relative to the goal's norm, or absolute where that is under 1."""
    return np.linalg.norm(found - goal) <= within * max(np.linalg.norm(goal), 1)


def is_in_span(point: np.ndarray, basis: np.ndarray, within: float = NEAR) -> bool:
    """Whether the point's columns lie in the span of an orthonormal basis."""
    return is_near(point, basis @ (basis.conj().T @ point), within)


def never(point: Any) -> bool:
    """For a cost that has no minimum."""
    return False


def with_strict_minima(manifold: Manifold, cost: Callable[..., Any], **fields: Any) -> Case:
    """A cost on a real, compact manifold whose minima all have a positive definite Hessian.

    A point is one if its exact Hessian, as a dense matrix, is positive definite by a margin and
    Newton's step is short. Beside a flat saddle the Hessian is as small as the distance to it.
    """
    problem = _problem(manifold, cost)

    def is_minimum(point: np.ndarray) -> bool:
        units = np.eye(point.size).reshape(-1, *point.shape)
        projector = np.array([manifold.projection(point, unit).ravel() for unit in units])
        basis = orth(projector, rcond=0.5).T
        products = [problem.riemannian_hessian(point, row.reshape(point.shape)) for row in basis]
        hessian = np.reshape(products, basis.shape) @ basis.T
        if np.linalg.eigvalsh(hessian)[0] < NEAR**0.5:
            return False
        gradient = basis @ problem.riemannian_gradient(point).ravel()
        return np.linalg.norm(np.linalg.solve(hessian, gradient)) <= NEAR

    return Case(manifold, cost, is_minimum, **fields)


def orthonormal(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((rows, columns)))[0]


def _problem(manifold: Manifold, cost: Callable[..., Any]) -> pymanopt.Problem:
    return pymanopt.Problem(manifold, pymanopt.function.autograd(manifold)(cost))
