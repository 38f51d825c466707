"""Where one call on all the rows is impossible, and what stands in for all the rows elsewhere."""

import tracemalloc
from functools import partial

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import Euclidean, Grassmann
from pymanopt.optimizers import TrustRegions
from scipy import optimize

from pymanopt_stochastic import (
    SVRG,
    AdaptiveSGD,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
    diagnose,
    solve,
)
from pymanopt_stochastic._problem import all_rows

RNG = np.random.default_rng(0)
X = RNG.standard_normal((20_000, 3))
T = X @ [1, -2, 3] + RNG.standard_normal(len(X))
quietly = partial(solve, seed=0, verbosity=0)


def squares(w, batch):
    return (batch[0] @ w - batch[1]) ** 2


def ridge(w, batch):
    return anp.sum(squares(w, batch)) + 1000 * anp.sum(w**2)


def ridge_answer(penalty):
    return np.linalg.solve(X.T @ X + penalty * np.eye(3), X.T @ T)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def no_memory(monkeypatch):
    monkeypatch.setattr(all_rows, "free_bytes", lambda: 10_000)


@pytest.mark.parametrize("backend", ["autograd", "pytorch", "jax"])
def test_all_pairs_of_very_many_rows_are_refused_before_memory_runs_out(backend):
    xp = pytest.importorskip({"pytorch": "torch"}.get(backend, backend))
    rows = np.tile(X[:, :2], (50, 1))

    def cost(w, batch):
        assert len(batch) <= 2048
        y = batch @ w
        return ((y[:, None] - y[None, :] - 1) ** 2).mean()

    data = xp.from_numpy(rows) if backend == "pytorch" else rows
    backend = getattr(pymanopt.function, backend)
    with pytest.raises(ValueError, match="not a mean over rows.*GB on 1,000,000 rows.*piece_size"):
        quietly(StochasticProblem(Euclidean(2), cost, data, backend=backend))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("is_exact", [False, True])
def test_a_mean_that_does_not_fit_is_taken_in_pieces(no_memory, dtype, is_exact):
    """At an exact fit, the pieces and one call differ by as much as their own size."""
    rows, sizes = np.hstack([X, X**2, X**3]).astype(dtype), set()
    targets = rows @ np.arange(9.0) / 7 if is_exact else T

    def cost(w, batch):
        sizes.add(len(batch[0]))
        errors = batch[0] @ w - batch[1]
        return anp.mean((errors + is_exact * 1e-16 * np.sin(len(errors))) ** 2)

    result = quietly(StochasticProblem(Euclidean(9), cost, (rows, targets)))
    np.testing.assert_allclose(result.point, np.linalg.lstsq(rows, targets, None)[0], atol=1e-6)
    assert max(sizes) < len(rows)


def test_terms_that_cancel_at_the_answer_are_no_mismatch(no_memory):
    def cost(w, batch):
        rows, targets = batch
        return (w @ (rows.T @ rows) @ w - 2 * w @ (rows.T @ targets) + targets @ targets) / len(
            rows
        )

    for answer in np.random.default_rng(1).standard_normal((5, 3)):
        result = quietly(StochasticProblem(Euclidean(3), cost, (X, X @ answer)))
        np.testing.assert_allclose(result.point, answer, atol=1e-7)


def test_a_cost_may_centre_its_batch_in_place():
    def cost(point, batch):
        batch -= batch.mean(axis=0)
        return -anp.sum((batch @ point) ** 2) / len(batch)

    rows = X[np.argsort(X[:1500, 0])] * [3, 2, 1] + 5
    problem = StochasticProblem(Grassmann(3, 1), cost, rows.copy())
    point = quietly(problem).point
    diagnose(problem, point)
    assert problem.cost(point) == pytest.approx(-np.linalg.eigvalsh(np.cov(rows.T, bias=True))[-1])


def test_pieces_that_agree_at_the_start_are_checked_again(no_memory):
    def cost(w, batch):  # Near the start it is a mean.
        return anp.mean(squares(w, batch)) + len(batch[0]) * anp.maximum(w[2] - 2.9, 0) ** 4

    problem = StochasticProblem(Euclidean(3), cost, (X, T))
    assert problem.cost(np.zeros(3)) == pytest.approx(np.mean(T**2))
    peer = TrustRegions(verbosity=0).run
    for run in (
        quietly,
        peer,
        lambda problem, initial_point: diagnose(problem, np.array([1, -2, 2.9])),
    ):
        with pytest.raises(ValueError, match="not a mean over rows"):
            run(problem, initial_point=np.zeros(3))


def test_one_heavy_row_that_the_sample_misses_is_found_at_the_answer(no_memory):
    def cost(w, batch):
        return anp.sum(batch[2] * squares(w, batch)) / anp.sum(batch[2])

    weights = np.ones(len(X))
    weights[7] = 5000
    problem = StochasticProblem(Euclidean(3), cost, (X, T, weights))
    problem.cost(np.ones(3))
    with pytest.raises(ValueError, match="not a mean over rows"):
        quietly(problem)


def test_a_piece_without_a_value_is_named(no_memory):
    def cost(w, batch):
        return anp.mean(squares(w, batch)) * np.sum(batch[2]) / np.sum(batch[2])

    problem = StochasticProblem(Euclidean(3), cost, (X, T, np.arange(len(X)) < 5000))
    with pytest.raises(ValueError, match="NaN or infinite on a piece.*piece_size"):
        quietly(problem)


def test_pymanopts_solvers_see_one_call():
    problem = StochasticProblem(Euclidean(3), ridge, (X, T))
    point = (
        TrustRegions(verbosity=0, max_iterations=20).run(problem, initial_point=np.ones(3)).point
    )
    np.testing.assert_allclose(point, ridge_answer(1000), rtol=1e-8)
    expected = 2 * (X.T @ X + 1000 * np.eye(3))[0]
    np.testing.assert_allclose(problem.riemannian_hessian(point, np.eye(3)[0]), expected)


def test_a_start_on_batches_of_another_cost_does_not_change_the_valley():
    """On a batch the penalty wins and leads to -1. On all the rows, the valley at 1 is lower."""

    def cost(w, batch):
        return anp.sum(((w[0] ** 2 - 1) ** 2 - w[0]) * batch**2) + 2000 * (w[0] + 1) ** 2

    rows = X[:, 0]
    expected = optimize.minimize_scalar(lambda w: cost([w], rows), (0.8, 1.05, 1.3), tol=1e-12).x
    result = quietly(StochasticProblem(Euclidean(1), cost, rows), initial_point=np.array([0.95]))
    assert result.point == pytest.approx([expected])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lack", ["raises", "warns"])
def test_batches_and_samples_that_lack_a_class_step_aside(lack):
    is_rare = np.arange(len(X)) < 30

    def cost(w, batch):
        losses, rare = squares(w, batch), batch[2]
        if lack == "raises" and not rare.any():
            raise KeyError("no rare row")
        return anp.mean(losses[~rare]) + anp.mean(losses[rare])

    weights = np.sqrt(np.where(is_rare, 1 / 30, 1 / (len(X) - 30)))
    expected = np.linalg.lstsq(X * weights[:, None], T * weights, None)[0]
    result = quietly(StochasticProblem(Euclidean(3), cost, (X, T, is_rare)))
    np.testing.assert_allclose(result.point, expected, rtol=1e-7)


def test_an_error_of_the_callback_during_the_start_is_not_swallowed():
    def callback(progress):
        if progress.iteration == 2:
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        quietly(StochasticProblem(Euclidean(3), ridge, (X, T)), callback=callback)


def test_the_sampling_error_is_the_same_for_a_sum_and_none_without_halves():
    def error(cost):
        return diagnose(
            StochasticProblem(Euclidean(3), cost, (X, T)), ridge_answer(0)
        ).sampling_error

    of_halves = error(lambda w, batch: anp.sum(squares(w, batch)) / anp.sum(batch[0][:, 0] ** 2))
    assert error(lambda w, batch: anp.sum(squares(w, batch))) == pytest.approx(of_halves, rel=0.1)
    assert 0.1 < of_halves / (np.sqrt(3 / len(X)) / np.linalg.norm([1, -2, 3])) < 3
    assert error(lambda w, batch: anp.mean((batch[0] @ w - T) ** 2)) is None


def test_solving_takes_no_more_memory_than_one_call():
    rows = np.random.default_rng(0).standard_normal((200_000, 20)) / np.arange(1, 21)

    def loss(y):
        return -np.vdot(y, y) / len(y)

    def problem():
        return ProjectionProblem(
            Grassmann(20, 3), loss, rows, loss_gradient=lambda y: -2 / len(y) * y
        )

    def one_call():
        y = rows @ np.eye(20, 3)
        return loss(y), rows.T @ (-2 / len(y) * y)

    assert peak_bytes(lambda: quietly(problem())) < 1.08 * peak_bytes(one_call)


@pytest.mark.parametrize("size", [640, 19_200])
def test_a_stochastic_optimizer_reports_the_mean_of_its_batches_costs(size):
    data, sizes = (X[:size], T[:size]), []

    def cost(w, batch):
        sizes.append(len(batch[0]))
        return ridge(w, batch)

    optimizer = AdaptiveSGD(max_iterations=20, seed=0, verbosity=0)
    result = optimizer.run(StochasticProblem(Euclidean(3), cost, data))
    w = result.point
    assert result.cost == pytest.approx(64 * np.mean(squares(w, data)) + 1000 * w @ w)
    gradient = 128 * data[0].T @ (data[0] @ w - data[1]) / size + 2000 * w
    assert result.gradient_norm == pytest.approx(np.linalg.norm(gradient))
    assert max(sizes) <= 2048


def test_svrg_minimises_the_mean_of_its_batches_sums():
    data = X[:3200], T[:3200]
    optimizer = SVRG(max_iterations=300, seed=0, verbosity=0)
    point = optimizer.run(StochasticProblem(Euclidean(3), ridge, data)).point
    expected = np.linalg.solve(data[0].T @ data[0] + 50 * 1000 * np.eye(3), data[0].T @ data[1])
    np.testing.assert_allclose(point, expected, rtol=1e-4)


def test_a_batch_of_all_the_rows_keeps_their_order():
    problem = StochasticProblem(Euclidean(3), lambda w, batch: anp.mean((batch @ w - T) ** 2), X)
    optimizer = StochasticGradientDescent(0.4, batch_size=len(X), max_iterations=20, verbosity=0)
    np.testing.assert_allclose(optimizer.run(problem).point, ridge_answer(0), rtol=1e-9)


def test_a_stream_of_large_batches_holds_only_a_few():
    def run():
        batches = (np.full((50, 50_000), 1.0) for _ in range(20))  # 20 MB each.
        problem = StochasticProblem(Euclidean(1), lambda w, b: (w[0] - b.mean()) ** 2, batches)
        assert AdaptiveSGD(seed=0, verbosity=0).run(problem).iterations == 20

    assert peak_bytes(run) < 5.5 * 20e6
