"""diagnose against distances and errors that are known in closed form."""

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt.manifolds import Euclidean, Grassmann, Product, Stiefel
from scipy.linalg import subspace_angles
from sklearn.datasets import load_diabetes

from pymanopt_stochastic import AdaptiveSGD, ProjectionProblem, StochasticProblem, diagnose


@pytest.fixture
def rows(rng):
    return rng.standard_normal((3000, 12)) * np.r_[30, 5, 1.5, np.ones(9)]


def pca(kind, rows):
    return ProjectionProblem(
        kind(12, 3),
        lambda y: -np.sum(y**2) / len(y),
        rows,
        loss_gradient=lambda y: -2 * y / len(y),
    )


def axes(rows):
    return np.linalg.eigh(rows.T @ rows)[1][:, -3:]


@pytest.mark.parametrize("kind", [Stiefel, Grassmann])
@pytest.mark.parametrize("length", [1e-7, 1e-3, 0.1])
def test_the_distance_and_the_gap_of_a_subspace(rows, rng, kind, length):
    problem, answer = pca(kind, rows), axes(rows)
    move = Grassmann(12, 3).projection(answer, rng.standard_normal((12, 3)))
    point = Grassmann(12, 3).exp(answer, length * move / np.linalg.norm(move))
    found = diagnose(problem, point)
    assert found.distance == pytest.approx(length, rel=0.1)
    assert found.cost_gap == pytest.approx(problem.cost(point) - problem.cost(answer), rel=0.2)
    assert found.gradient_norm == pytest.approx(np.linalg.norm(problem.riemannian_gradient(point)))


def test_the_result_of_another_solver(rows):
    problem = pca(Stiefel, rows)
    point = AdaptiveSGD(seed=0, max_iterations=300, verbosity=0).run(problem).point
    found = diagnose(problem, point)
    assert found.distance == pytest.approx(np.linalg.norm(subspace_angles(point, axes(rows))), 0.1)
    assert f"{found.distance:.1e} radians from a local minimum" in str(found)


def test_a_random_point_is_near_no_minimum(rows, orthonormal):
    found = diagnose(pca(Stiefel, rows), orthonormal(12, 3))
    assert found.distance == np.inf
    assert "not near a minimum" in str(found)


def test_far_from_the_minimum_of_a_quadratic_the_distance_is_relative(plain):
    problem = plain(Euclidean(3), lambda x: anp.sum(np.array([1, 10, 100]) * (x - 7) ** 2))
    found = diagnose(problem, np.ones(3))
    assert (found.distance, found.cost_gap) == pytest.approx((6, 111 * 36), rel=1e-3)
    assert found.sampling_error is None


@pytest.mark.parametrize(
    ("cost", "start"),
    [(lambda x: anp.exp(-x[0]), 30), (lambda x: (x[0] - 1) ** 3, 1.0001), (lambda x: 1 / x[0], 5)],
)
def test_a_short_newton_step_is_no_minimum(plain, cost, start):
    assert diagnose(plain(Euclidean(1), cost), np.array([float(start)])).distance == np.inf


def test_the_distance_is_to_the_minimum_at_the_far_end_of_a_curved_valley(plain):
    problem = plain(Euclidean(2), lambda x: 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2)
    start = np.array([-1, 0.9])
    found = diagnose(problem, start)
    expected = np.linalg.norm(start - 1) / np.linalg.norm(start), 5
    assert (found.distance, found.cost_gap) == pytest.approx(expected, rel=1e-6)


def test_a_valley_of_equal_minima_across_two_factors(plain, rng):
    matrix = np.eye(8, 6) * [100, 2, 1, 1, 1, 1]
    problem = plain(
        Product([Stiefel(8, 2), Stiefel(6, 2)]), lambda u, v: -anp.sum(u * (matrix @ v))
    )
    point = [np.eye(8, 2), np.eye(6, 2)]
    for part in point:
        part[2:] = 0.01 * rng.standard_normal(part[2:].shape)
    expected = np.hypot(*(np.linalg.norm(part[2:]) for part in point))
    point = [np.matmul(*np.linalg.svd(part, full_matrices=False)[::2]) for part in point]
    assert diagnose(problem, point).distance == pytest.approx(expected, rel=0.5)


def test_the_sampling_error_of_a_mean(rng):
    rows = 10 + rng.standard_normal((5000, 50))
    problem = StochasticProblem(Euclidean(50), lambda x, b: anp.mean((x - b) ** 2), rows)
    found = diagnose(problem, rows.mean(axis=0))
    assert found.sampling_error == pytest.approx(1 / np.sqrt(5000) / 10, rel=0.3)
    assert "more steps would gain little" in str(found)


@pytest.mark.parametrize("factor", [0, 1000])
def test_far_from_an_uncertain_minimum_more_steps_are_worth_taking(factor):
    rows, outputs = load_diabetes(return_X_y=True)
    rows, outputs = rows / rows.std(axis=0), outputs - 100

    def cost(weights, batch):
        return anp.mean((batch[0] @ weights - batch[1]) ** 2)

    answer, data = np.linalg.lstsq(rows, outputs, rcond=None)[0], (rows, outputs)
    found = diagnose(StochasticProblem(Euclidean(10), cost, data), factor * answer)
    assert found.cost_gap == pytest.approx(cost(factor * answer, data) - cost(answer, data))
    assert "more steps are worth taking" in str(found)


def test_the_sampling_error_of_a_subspace(rows):
    true_error = np.linalg.norm(subspace_angles(axes(rows), np.eye(12, 3)))
    assert true_error / 2 < diagnose(pca(Stiefel, rows), axes(rows)).sampling_error < 2 * true_error
