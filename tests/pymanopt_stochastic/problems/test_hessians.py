"""A problem always has a Hessian: the user's, the backend's, or differences of its gradient."""

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt.manifolds import Euclidean, Product, SpecialOrthogonalGroup, Stiefel
from pymanopt.optimizers import TrustRegions

from pymanopt_stochastic import StochasticProblem

WEIGHTS = np.array([2, 1])


def cost(point, scale, batch):
    return anp.sum(scale**4) - scale[0] * anp.sum(WEIGHTS * (batch @ point) ** 2) / len(batch)


def gradient(point, scale, batch):
    image = 2 * batch.T @ (batch @ point) * WEIGHTS / len(batch)
    return [-scale[0] * image, 4 * scale**3 - np.sum(point * image) / 2]


def hessian(point, scale, turn, change, batch):
    image, turned = (2 * batch.T @ (batch @ x) * WEIGHTS / len(batch) for x in (point, turn))
    return [-scale * turned - change * image, 12 * scale**2 * change - np.sum(turn * image)]


@pytest.mark.parametrize(
    "given", [{"euclidean_hessian": hessian}, {}], ids=["given", "differences"]
)
def test_it_is_autograds_over_all_the_pieces(rng, plain, given):
    manifold, rows = Product([Stiefel(5, 2), Euclidean(1)]), rng.standard_normal((5000, 5))
    problem = StochasticProblem(manifold, cost, rows, euclidean_gradient=gradient, **given)
    point = manifold.random_point()
    vector = manifold.random_tangent_vector(point)
    expected = plain(manifold, lambda p, s: cost(p, s, rows)).riemannian_hessian(point, vector)
    error = manifold.norm(point, problem.riemannian_hessian(point, vector) - expected)
    assert error < (1e-12 if given else 1e-7)


def test_a_rotation_within_a_product(rng):
    manifold = Product([SpecialOrthogonalGroup(3), Euclidean(3)])
    problem = StochasticProblem(
        manifold, lambda r, t, b: anp.mean((b @ r + t - b**2) ** 2), rng.standard_normal((50, 3))
    )
    point = manifold.random_point()
    vector = manifold.random_tangent_vector(point)
    costs = [problem.cost(manifold.exp(point, t * vector)) for t in (-1e-4, 0, 1e-4)]
    curvature = manifold.inner_product(point, vector, problem.riemannian_hessian(point, vector))
    assert curvature == pytest.approx(np.diff(costs, 2)[0] / 1e-8, abs=1e-5)


def test_trust_regions_runs_on_every_manifold(any_manifold, nearest_point_problem):
    problem, start = nearest_point_problem(any_manifold)
    result = TrustRegions(verbosity=0, max_iterations=40).run(problem, initial_point=start)
    assert result.gradient_norm < 1e-5


def test_the_preconditioner_reaches_pymanopt():
    problem = StochasticProblem(
        Euclidean(1), lambda x, b: x[0], np.ones(3), preconditioner=lambda x, v: 2 * v
    )
    assert problem.preconditioner(np.zeros(1), np.ones(1)) == 2
