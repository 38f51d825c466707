"""AdaptiveSGD at its defaults, on unbounded factors whose entries are in very unequal units."""

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt.manifolds import Euclidean, FixedRankEmbedded, Product, PSDFixedRank, Sphere
from sklearn.datasets import load_breast_cancer

from pymanopt_stochastic import AdaptiveSGD, StochasticProblem

UNITS = np.geomspace(1e-2, 1e2, 8)


def run(problem, start=None, seed=0, **options):
    return AdaptiveSGD(seed=seed, verbosity=0, **options).run(problem, initial_point=start)


def least_squares(rows, targets):
    """The problem, and its least cost."""
    problem = StochasticProblem(
        Euclidean(rows.shape[1]),
        lambda w, batch: np.mean((batch[0] @ w - batch[1]) ** 2),
        (rows, targets),
        euclidean_gradient=lambda w, batch: (
            2 * (batch[0] @ w - batch[1]) @ batch[0] / len(batch[1])
        ),
    )
    return problem, np.mean((rows @ np.linalg.lstsq(rows, targets, rcond=None)[0] - targets) ** 2)


def regression(rng, units, answer=1.0):
    rows = rng.standard_normal((2000, len(units)))
    targets = rows @ rng.standard_normal(len(units)) + 0.1 * rng.standard_normal(len(rows))
    return least_squares(rows * units, answer * targets)


@pytest.mark.parametrize("start", [None, np.zeros(30)], ids=["random", "zero"])
def test_the_raw_features_of_breast_cancer(start):
    rows, labels = load_breast_cancer(return_X_y=True)
    problem, least = least_squares(rows, labels.astype(float))
    assert least == pytest.approx(0.058, abs=1e-3)
    assert run(problem, start).cost < 2 * least


@pytest.mark.parametrize("momentum", [None, 0.9])
@pytest.mark.parametrize("answer", [1e-4, 1, 1e4])
def test_unequal_units_with_an_answer_of_any_size(rng, answer, momentum):
    problem, least = regression(rng, UNITS, answer)
    assert run(problem, momentum=momentum).cost < 1.01 * least


@pytest.mark.parametrize("seed", range(3))
def test_an_entry_with_far_to_go_is_not_taken_for_a_steep_one(rng, seed):
    problem, least = regression(rng, np.ones(20))
    assert run(problem, seed=seed, max_iterations=125).cost < 1.1 * least


def test_unequal_units_in_a_product(rng):
    rows, axis, weights = rng.standard_normal((1000, 8)), np.full(4, 0.5), np.arange(1, 9) / UNITS
    data = rows * UNITS, np.outer(rows * UNITS @ weights, axis)
    problem = StochasticProblem(
        Product([Sphere(4), Euclidean(8)]),
        lambda u, w, batch: anp.mean((anp.outer(batch[0] @ w, u) - batch[1]) ** 2),
        data,
    )
    assert np.allclose(np.outer(*run(problem).point), np.outer(axis, weights), rtol=1e-3, atol=0)


def test_unequal_units_in_a_matrix_of_fixed_rank(rng):
    rows = rng.standard_normal((1000, 8)) * UNITS
    matrix = rng.standard_normal((8, 2)) @ rng.standard_normal((2, 5)) / UNITS[:, None]
    problem = StochasticProblem(
        FixedRankEmbedded(8, 5, 2),
        lambda u, s, vt, batch: anp.mean(((batch[0] @ u * s) @ vt - batch[1]) ** 2),
        (rows, rows @ matrix),
    )
    u, s, vt = run(problem).point
    assert np.allclose(u * s @ vt, matrix, rtol=1e-3, atol=0)


def test_unequal_units_in_the_factor_of_a_gram_matrix(rng):
    rows = rng.standard_normal((1000, 8)) * UNITS
    factor = rng.standard_normal((8, 2)) / UNITS[:, None]
    problem = StochasticProblem(
        PSDFixedRank(8, 2),
        lambda y, batch: anp.mean((anp.sum((batch[0] @ y) ** 2, axis=1) - batch[1]) ** 2),
        (rows, np.sum((rows @ factor) ** 2, axis=1)),
    )
    found = run(problem).point
    assert np.allclose(found @ found.T, factor @ factor.T, rtol=1e-3, atol=0)


def test_a_single_entry_passes_through_zero_on_a_weak_signal(rng):
    noise = rng.standard_normal(6400)
    problem, _ = least_squares(np.ones((6400, 1)), 0.02 + noise - noise.mean())
    assert run(problem, -np.ones(1)).point == pytest.approx([0.02], rel=0.1)


def test_an_entry_that_the_cost_does_not_use_stays_where_it_is(rng):
    problem, _ = regression(rng, np.r_[0, UNITS])
    result = run(problem, np.full(9, 7.0), max_iterations=200)
    assert result.point[0] == 7
    assert result.cost < problem.cost(np.full(9, 7.0)) / 100
