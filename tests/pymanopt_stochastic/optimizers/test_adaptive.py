"""AdaptiveSGD: its formula, its schedule, and the problems that one rate cannot solve."""

import pickle

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt.manifolds import Euclidean, Grassmann, Oblique, Product, Stiefel
from scipy.linalg import fractional_matrix_power, subspace_angles

from pymanopt_stochastic import (
    AdaptiveSGD,
    Epochs,
    ProjectionProblem,
    RobbinsMonro,
    StochasticGradientDescent,
    StochasticProblem,
    StopReason,
)


def adaptive(*arguments, **options):
    return AdaptiveSGD(*arguments, **{"seed": 0, "verbosity": 0, **options})


def pca(rows, manifold, weights=1.0):
    return ProjectionProblem(
        manifold,
        lambda y: -anp.sum(weights * y**2) / len(y),
        rows,
        loss_gradient=lambda y: -2 * weights * y / len(y),
    )


def axes(rows, count):
    return np.linalg.eigh(rows.T @ rows)[1][:, : -count - 1 : -1]


def degrees(a, b):
    return np.degrees(subspace_angles(a, b).max())


def linear(manifold, gradients):
    """A stream whose batches are the gradients themselves."""
    return StochasticProblem(manifold, lambda point, batch: anp.sum(point * batch), gradients)


@pytest.fixture
def uneven(rng):
    """Rows whose variances differ ten thousandfold."""
    return rng.standard_normal((4000, 20)) * np.r_[200, 20, 2, np.ones(17)]


def test_steps_follow_the_formula(rng, orthonormal, retraction, textbook_step):
    gradients = list(rng.standard_normal((8, 9, 3)) * [100, 1, 0.1])
    start = expected = orthonormal(9, 3)
    mean = 0
    for count, gradient in enumerate(gradients, 1):
        normal = gradient - expected @ expected.T @ gradient
        mean += count**-0.5 * (normal.T @ normal - mean)
        expected = textbook_step(expected, normal @ fractional_matrix_power(mean, -0.5), 0.1)
    points = []
    optimizer = adaptive(0.1, retraction=retraction, callback=lambda p: points.append(p.point))
    optimizer.run(linear(Grassmann(9, 3), gradients), initial_point=start)
    assert np.abs(points[-1] - expected).max() < 1e-8


def test_the_rate_is_the_angle_by_which_every_direction_turns(rng, orthonormal):
    start, gradient = orthonormal(9, 3), rng.standard_normal((9, 3)) * [1e4, 1, 1]
    point = adaptive(0.01).run(linear(Grassmann(9, 3), [gradient]), initial_point=start).point
    assert subspace_angles(start, point) == pytest.approx([0.01] * 3, rel=1e-3)


@pytest.mark.parametrize(
    "manifold", [Stiefel(20, 3), Grassmann(20, 3)], ids=["Stiefel", "Grassmann"]
)
def test_it_finds_the_weak_direction_that_sgd_misses(uneven, manifold, retraction):
    problem, options = pca(uneven, manifold), {"retraction": retraction, "max_iterations": 1000}
    plain = StochasticGradientDescent(seed=0, verbosity=0, **options).run(problem)
    assert degrees(plain.point, axes(uneven, 3)) > 30
    assert degrees(adaptive(**options).run(problem).point, axes(uneven, 3)) < 1


def test_it_orders_columns_of_very_different_weight(uneven):
    point = adaptive().run(pca(uneven, Stiefel(20, 3), np.array([3, 2, 1]))).point
    assert np.abs(np.sum(point * axes(uneven, 3), axis=0)).min() > np.cos(np.radians(1))


def test_it_orders_columns_that_are_far_quieter_than_the_rest(rng):
    rows = rng.standard_normal((4000, 30)) * np.r_[0.03, 0.06, 0.1, np.ones(27)]
    point = adaptive(max_iterations=600).run(pca(rows, Stiefel(30, 3), -np.array([3, 2, 1]))).point
    least = axes(rows, 30)[:, :-4:-1]
    assert np.abs(np.sum(point * least, axis=0)).min() > np.cos(np.radians(3))


def test_the_factors_of_a_product_are_scaled_apart(uneven):
    def cost(point, centre, batch):
        return 1e-9 * anp.mean((batch[:, 3:5] + 50 - centre) ** 2) - 1e9 * anp.mean(
            (batch @ point) ** 2
        )

    problem = StochasticProblem(Product([Stiefel(20, 3), Euclidean(2)]), cost, uneven)
    point, centre = adaptive(max_iterations=1000).run(problem).point
    assert degrees(point, axes(uneven, 3)) < 1
    assert centre == pytest.approx(50 + uneven[:, 3:5].mean(axis=0), abs=0.2)


def test_batches_with_fewer_rows_than_columns(digits):
    result = adaptive(batch_size=1).run(pca(digits, Stiefel(64, 10)))
    assert result.cost < -0.995 * np.sum((digits @ axes(digits, 10)) ** 2) / len(digits)


def test_more_columns_than_the_data_has_directions(rng):
    rows = rng.standard_normal((500, 2)) @ rng.standard_normal((2, 12))
    point = adaptive(max_iterations=300).run(pca(rows, Stiefel(12, 5))).point
    assert np.allclose(point.T @ point, np.eye(5), 0, 1e-12)
    assert degrees(point, axes(rows, 2)) < 0.01


def test_a_good_start_is_refined_and_not_thrown_away(uneven, rng):
    answer, angles = axes(uneven, 3), []
    start = np.linalg.qr(answer + 0.01 * rng.standard_normal(answer.shape))[0]
    optimizer = adaptive(
        max_iterations=300, callback=lambda p: angles.append(degrees(p.point, answer))
    )
    point = optimizer.run(pca(uneven, Stiefel(20, 3)), initial_point=start).point
    assert degrees(point, answer) < degrees(start, answer) / 2
    assert max(angles) < 45


@pytest.mark.parametrize("step_size", ["auto", 0.05])
def test_the_result_is_never_worse_than_the_start(uneven, step_size):
    problem, start = pca(uneven, Stiefel(20, 3)), axes(uneven, 3)
    result = adaptive(step_size, max_iterations=50).run(problem, initial_point=start)
    assert np.allclose(result.point, start, 0, 1e-12)
    assert result.cost == pytest.approx(problem.cost(result.point), rel=1e-14)
    assert "the result is the start" in result.stopping_criterion


def test_a_run_that_was_stopped_early_resumes_exactly(uneven):
    problem = pca(uneven, Stiefel(20, 3))
    first = adaptive(max_iterations=100, callback=lambda p: p.iteration == 37).run(problem)
    state = pickle.loads(pickle.dumps(first.state))
    rest = adaptive(max_iterations=63).run(problem, state=state)
    assert np.array_equal(rest.point, adaptive(max_iterations=100).run(problem).point)


def test_a_finished_run_resumes_gently(uneven):
    problem, rates = pca(uneven, Stiefel(20, 3)), []
    first = adaptive(max_iterations=300).run(problem)
    again = adaptive(max_iterations=300, callback=lambda p: rates.append(p.rate))
    assert again.run(problem, state=first.state).cost < first.cost
    assert 0 < rates[0] < 0.02


def test_a_stream_gets_a_robbins_monro_schedule(uneven):
    result = adaptive().run(pca(iter(np.split(uneven, 250)), Stiefel(20, 3)))
    assert result.stop_reason is StopReason.END_OF_STREAM
    assert isinstance(result.schedule, RobbinsMonro)
    assert degrees(result.point, axes(uneven, 3)) < 15


@pytest.mark.parametrize("wrap", [iter, Epochs])
def test_a_start_that_was_fitted_to_the_first_batches_is_refined(rng, wrap):
    rows = rng.standard_normal((40_000, 40)) * np.r_[1.4, 1.3, np.ones(38)]
    start, answer = axes(rows[:2048], 2), axes(rows, 2)
    problem = pca(wrap(np.split(rows, 625)), Stiefel(40, 2))
    point = adaptive(max_iterations=625).run(problem, initial_point=start).point
    assert degrees(point, answer) < degrees(start, answer) / 1.5


def test_a_short_last_batch_does_not_outweigh_the_others(rng):
    rows = rng.standard_normal((641, 10)) * np.r_[1.5, 1.3, np.ones(8)]
    problem = pca(Epochs(np.split(rows, range(64, 641, 64))), Stiefel(10, 2))
    assert degrees(adaptive(max_iterations=1000).run(problem).point, axes(rows, 2)) < 1


@pytest.mark.parametrize(
    ("manifold", "scale"),
    [(Oblique(8, 2), 0.03), (Stiefel(8, 1, k=2), 1e-4)],
    ids=["oblique", "stack"],
)
def test_the_independent_parts_of_a_factor_are_scaled_apart(rng, manifold, scale):
    rows = rng.standard_normal((640, 8)) * np.r_[2, np.ones(7)]

    def columns(point):
        return point if point.ndim == 2 else point[:, :, 0].T

    def cost(point, batch):
        return -anp.mean((batch @ columns(point) * np.array([1, scale])) ** 2)

    point = adaptive(max_iterations=300).run(StochasticProblem(manifold, cost, rows)).point
    assert np.abs(axes(rows, 1).T @ columns(point)).min() > np.cos(np.radians(1))


def test_on_a_plateau_the_rate_falls_before_the_run_stops(uneven):
    result = adaptive(patience=3).run(pca(uneven, Stiefel(20, 3)))
    assert result.stop_reason is StopReason.PLATEAU
    assert result.iterations < 3000
    assert degrees(result.point, axes(uneven, 3)) < 1


def test_a_start_whose_cost_is_zero_has_not_diverged(rng):
    rows = rng.standard_normal((256, 3))
    problem = StochasticProblem(Euclidean(3), lambda x, b: anp.mean((b @ (x - 1)) ** 2), rows)
    result = adaptive(max_iterations=50).run(problem, initial_point=np.ones(3) + 1e-14)
    assert result.stop_reason is StopReason.MAX_ITERATIONS
