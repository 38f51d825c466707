"""GeneralizedStiefel against SciPy's generalized eigensolver, in any units."""

import pickle

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt.manifolds import Product
from pymanopt.optimizers import ConjugateGradient, TrustRegions
from scipy import linalg, sparse

from pymanopt_stochastic import (
    SVRG,
    Adam,
    AdaptiveSGD,
    GeneralizedStiefel,
    StochasticGradientDescent,
    StochasticProblem,
    diagnose,
    solve,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["dense", "sparse", "dense, raw units", "sparse, raw units"])
def pencil(request, rng):
    """Rows, the manifold of a matrix B, B itself, and the two leading eigenvectors."""
    units = np.geomspace(1e-6, 1e6, 8) if "raw" in request.param else np.ones(8)
    B = linalg.toeplitz([3, -1, 0, 0, 0, 0.5, 0, 0]) * np.outer(units, units)
    rows = rng.standard_normal((400, 8)) * [4, 3, 1, 1, 1, 1, 1, 1] * units
    given = sparse.csr_array(B) if "sparse" in request.param else B
    return rows, GeneralizedStiefel(given, 2), B, linalg.eigh(rows.T @ rows, B)[1][:, :-3:-1]


def variance(point, batch):
    return -anp.mean((batch @ point) ** 2 @ np.array([2.0, 1.0]))


def error(point, B, answer):
    miss = point - answer * np.sign(np.diag(point.T @ B @ answer))
    return np.sqrt(np.vdot(miss, B @ miss))


def test_solve_and_diagnose(pencil):
    rows, manifold, B, answer = pencil
    manifold = pickle.loads(pickle.dumps(manifold))
    result = solve(manifold, variance, data=rows, seed=0, verbosity=0)
    assert result.converged
    assert error(result.point, B, answer) < 1e-8
    np.random.seed(0)
    near = manifold.retraction(answer, 0.01 * manifold.random_tangent_vector(answer))
    found = diagnose(StochasticProblem(manifold, variance, rows), near)
    assert found.distance == pytest.approx(0.01, rel=0.02)


def test_a_cost_of_the_span_alone(pencil):
    rows, manifold, B, answer = pencil
    result = solve(manifold, lambda x: -anp.mean((rows @ x) ** 2), seed=0, verbosity=0)
    assert result.converged
    assert linalg.svdvals(result.point.T @ B @ answer) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("kind", [TrustRegions, ConjugateGradient])
def test_pymanopts_own_solvers(pencil, plain, kind):
    rows, manifold, B, answer = pencil
    np.random.seed(0)
    point = kind(verbosity=0).run(plain(manifold, lambda x: variance(x, rows))).point
    assert error(point, B, answer) < 1e-5


def test_the_hessian_is_the_gradients_derivative(pencil, plain):
    rows, manifold, _, _ = pencil
    problem = plain(manifold, lambda x: anp.mean(anp.sin(rows @ x)))
    np.random.seed(0)
    vector = manifold.random_tangent_vector(point := manifold.random_point())
    ends = (manifold.retraction(point, step * vector) for step in (1e-5, -1e-5))
    change = manifold.projection(point, np.subtract(*map(problem.riemannian_gradient, ends)) / 2e-5)
    miss = manifold.norm(point, problem.riemannian_hessian(point, vector) - change)
    assert miss < 1e-6 * manifold.norm(point, change)


@pytest.mark.parametrize("kind", [AdaptiveSGD, StochasticGradientDescent, Adam, SVRG])
@pytest.mark.parametrize("pencil", ["sparse, raw units"], indirect=True)
def test_the_stochastic_optimizers_under_every_retraction(pencil, kind, retraction):
    rows, manifold, B, answer = pencil
    optimizer = kind(retraction=retraction, max_iterations=400, seed=0, verbosity=0)
    point = optimizer.run(StochasticProblem(manifold, variance, rows)).point
    assert point.T @ B @ point == pytest.approx(np.eye(2), abs=1e-12)
    assert error(point, B, answer) < 0.1


def test_canonical_correlations(rng):
    first = rng.standard_normal((300, 4)) * [1e-3, 1, 1e2, 1e5]
    second = first[:, :3] / [1e-3, 2, 5e2] + rng.standard_normal((300, 3))
    views = [GeneralizedStiefel(view.T @ view, 2) for view in (first, second)]
    result = solve(
        Product(views), lambda u, v: -anp.sum((first @ u) * (second @ v)), seed=0, verbosity=0
    )
    assert result.converged
    expected = np.cos(linalg.subspace_angles(first, second))[-2:].sum()
    assert -result.cost == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("B", "words"),
    [
        ([[1.0, 2], [2, 1]], "positive definite"),
        ([[0.0, 1], [1, 0]], "positive definite"),
        ([[0.1, 0.3], [0.3, 0.9]], "positive definite"),
        ([[1.0, 0], [0, 0]], "positive definite"),
        ([[1.0, 0.5], [0, 1]], "symmetric"),
        ([[1.0, 0], [0, np.nan]], "NaN"),
        ([[1.0, 0, 0], [0, 1, 0]], "square matrix"),
    ],
)
def test_a_matrix_that_is_no_metric(form, B, words):
    with pytest.raises(ValueError, match=words):
        GeneralizedStiefel(form(B), 1)


def test_a_start_must_be_orthonormal_in_the_metric():
    with pytest.raises(ValueError, match="XᵀBX - I"):
        solve(GeneralizedStiefel(np.diag([4.0, 1]), 1), anp.sum, initial_point=[[1], [0]])
