"""Dask arrays as data, against the same rows in memory."""

import importlib
import os
import pickle
import sys
import threading
import time

import autograd
import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import Euclidean, Grassmann
from scipy import sparse
from scipy.linalg import subspace_angles

from pymanopt_stochastic import AdaptiveSGD, ProjectionProblem, StochasticProblem, diagnose, solve

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

from pymanopt_stochastic._problem import cluster  # noqa: E402

RNG = np.random.default_rng(0)
# The rows grow along the array, so a block of the wrong weight changes every answer.
ROWS = RNG.standard_normal((9000, 6)) / np.arange(1, 7) + np.linspace(0, 1, 9000)[:, None] ** 4
TARGETS = ROWS @ np.arange(6) + RNG.standard_normal(9000) * ROWS[:, 0]
UNEVEN = (10, 0, 5000, 3, 3987), (2, 4)


def pca(data):
    return ProjectionProblem(Grassmann(6, 2), lambda y: -anp.sum(y**2) / len(y), data)


def axes(rows):
    return np.linalg.eigh(rows.T @ rows)[1][:, -2:]


@pytest.mark.parametrize("kind", ["uneven", "unknown", "sparse"])
def test_chunks_of_any_kind_are_weighted_by_their_rows(kind):
    rows, data = ROWS, da.from_array(ROWS, UNEVEN)
    if kind == "unknown":
        data = da.from_array(ROWS, (100, 6))
        rows, data = ROWS[ROWS[:, 5] > 0.7], data[data[:, 5] > 0.7]
    elif kind == "sparse":
        data = data.rechunk({1: -1}).map_blocks(sparse.csr_matrix)
    problem, point = pca(data), np.eye(6, 2)
    assert problem.cost(point) == pytest.approx(-np.mean(np.sum(rows[:, :2] ** 2, axis=1)), 1e-13)
    expected = -2 * rows.T @ rows[:, :2] / len(rows)
    np.testing.assert_allclose(problem.euclidean_gradient(point), expected, atol=1e-13)
    assert subspace_angles(solve(problem, seed=0).point, axes(rows)).max() < 1e-8


@pytest.mark.parametrize("targets", [TARGETS, da.from_array(TARGETS, 2000)], ids=["here", "dask"])
def test_a_tuple_whose_parts_are_cut_differently(targets):
    def cost(weights, batch):
        return anp.mean((batch[0] @ weights - batch[1]) ** 2)

    problem = StochasticProblem(Euclidean(6), cost, (da.from_array(ROWS, UNEVEN), targets))
    point = solve(problem, seed=0).point
    np.testing.assert_allclose(point, np.linalg.lstsq(ROWS, TARGETS, rcond=None)[0], atol=1e-6)
    in_memory = diagnose(StochasticProblem(Euclidean(6), cost, (ROWS, TARGETS)), point)
    assert 0.2 < diagnose(problem, point).sampling_error / in_memory.sampling_error < 5


@pytest.mark.parametrize("piece_size", ["auto", None])
@pytest.mark.parametrize("kind", ["COO", "csr_array", "coo_matrix"])
def test_sparse_blocks_that_are_cut_by_columns_too(kind, piece_size):
    is_scipy = hasattr(sparse, kind)
    convert = getattr(sparse if is_scipy else pytest.importorskip("sparse"), kind)
    rows = np.where(np.abs(ROWS) > 0.5, ROWS, 0)
    blocks = da.from_array(rows, UNEVEN).map_blocks(convert if is_scipy else convert.from_numpy)
    # The targets' blocks come first, so the sparse ones are cut again.
    data = da.from_array(TARGETS, 4000), blocks

    def cost(weights, batch):
        assert sparse.issparse(batch[1])
        assert isinstance(batch[1], sparse.spmatrix) == (kind == "coo_matrix")
        return np.mean((batch[1] @ weights - batch[0]) ** 2)

    def gradient(weights, batch):
        return 2 * batch[1].T @ (batch[1] @ weights - batch[0]) / len(batch[0])

    options = {"euclidean_gradient": gradient, "piece_size": piece_size}
    point = solve(StochasticProblem(Euclidean(6), cost, data, **options), seed=0).point
    np.testing.assert_allclose(point, np.linalg.lstsq(rows, TARGETS, rcond=None)[0], atol=1e-6)


def test_a_centred_cost_on_sorted_blocks_is_refused_unless_pieces_are_asked_for():
    rows = ROWS[np.argsort(ROWS[:, 0])]

    def problem(**options):
        def loss(y):
            return -anp.sum((y - anp.mean(y, axis=0)) ** 2) / len(y)

        return ProjectionProblem(Grassmann(6, 2), loss, da.from_array(rows, 1000), **options)

    with pytest.raises(ValueError, match="centres its batch.*Dask.*piece_size"):
        solve(problem(), seed=0)
    within = np.concatenate([block - block.mean(axis=0) for block in np.split(rows, 9)])
    for size, centred in (None, rows - rows.mean(axis=0)), (1000, within):
        point = solve(problem(piece_size=size), seed=0).point
        assert subspace_angles(point, axes(centred)).max() < 1e-7


def test_a_tiny_block_of_heavy_rows_is_not_missed():
    def cost(x, weights):
        return anp.sum(weights * (x[0] - weights) ** 2) / anp.sum(weights)

    weights = da.concatenate([da.ones(500_000, chunks=250_000), da.full(2, 1000.0)])
    with pytest.raises(ValueError, match="not a mean over rows"):
        StochasticProblem(Euclidean(1), cost, weights).cost(np.zeros(1))


def test_no_two_threads_are_in_the_cost_at_once():
    inside = []

    def cost(x, batch):
        inside.append(None)
        time.sleep(1e-3)  # Another thread would come in now.
        slope = autograd.grad(lambda x: anp.mean((batch @ x) ** 2))(x)
        assert len(inside) == 1
        inside.pop()
        return slope @ x

    problem = StochasticProblem(Euclidean(6), cost, da.from_array(ROWS, 500))
    with dask.config.set(num_workers=4):
        found = problem.euclidean_gradient(np.ones(6))
    np.testing.assert_allclose(found, 4 * ROWS.T @ ROWS @ np.ones(6) / len(ROWS))


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A cost that is pickled by its name, so that its pickle does not show the penalty."""
    (tmp_path / "penalised.py").write_text(
        "PENALTY = 0.0\n"
        "def cost(x, batch):\n"
        "    return ((batch - x) ** 2).sum() / len(batch) + PENALTY * (x @ x)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("penalised")
    del sys.modules["penalised"]


def test_a_jax_cost_on_workers_follows_its_penalty(module):
    pytest.importorskip("jax")
    data, backend = da.from_array(ROWS[:60], 30), pymanopt.function.jax
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None):
        problem = StochasticProblem(Euclidean(6), module.cost, data, backend=backend, piece_size=30)
        for penalty in 0.0, 9.0:
            module.PENALTY = penalty
            expected = ROWS[:60].mean(axis=0) / (1 + penalty)
            np.testing.assert_allclose(solve(problem, seed=0).point, expected, atol=1e-8)


def test_stochastic_steps_go_on_to_new_samples_and_resume(monkeypatch):
    monkeypatch.setattr(cluster, "_HELD_ROWS", 128)
    seen = set()

    def cost(point, batch):
        seen.update(batch[1].tolist() if len(batch[1]) == 64 else [])
        return anp.mean((batch[0] @ point) ** 2)

    def run(steps, state=None):
        data = da.from_array(ROWS, 3000), np.arange(9000)
        optimizer = AdaptiveSGD(0.01, max_iterations=steps, seed=0, verbosity=0)
        problem = StochasticProblem(Grassmann(6, 2), cost, data, piece_size=100)
        return optimizer.run(problem, state=state)

    whole, state = run(20), pickle.loads(pickle.dumps(run(7).state))
    assert len(seen) > 1100
    np.testing.assert_array_equal(run(13, state).point, whole.point)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (da.from_array(np.append(ROWS, [[np.nan] * 6], 0), 2000), "NaN"),
        (da.from_array(ROWS[:0]), "no rows"),
        (da.from_array(np.ma.masked_greater(ROWS, 3), 2000, asarray=False), "masked"),
        ((da.from_array(ROWS), TARGETS[1:]), "equal row counts"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        pca(data)


def test_on_a_cluster_a_worker_may_die_and_a_cost_must_pickle(tmp_path, module):
    """The cost kills its worker once, in the middle of a pass."""
    client_process, mark = os.getpid(), str(tmp_path / "armed")

    def loss(projected):
        if os.getpid() != client_process:
            try:
                os.remove(mark)
            except FileNotFoundError:
                return -anp.sum(projected**2) / len(projected)
            os._exit(1)
        return -anp.sum(projected**2) / len(projected)

    def arm(progress):
        if progress.iteration == expected.iterations - 1:
            open(mark, "w").close()

    data = da.random.default_rng(0).standard_normal((9000, 6), chunks=1500) / np.arange(1, 7)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as workers, distributed.Client(workers) as client:
        problem = ProjectionProblem(Grassmann(6, 2), loss, data)
        expected, before = solve(problem, seed=0), set(client.run(os.getpid).values())
        np.testing.assert_array_equal(solve(problem, seed=0, callback=arm).point, expected.point)
        assert before - set(client.run(os.getpid).values())
        assert subspace_angles(expected.point, axes(data.compute())).max() < 1e-8

        module.PENALTY = 9.0  # The workers import the module, and find 0.
        with pytest.raises(ValueError, match="here and .* on Dask's workers.*closure"):
            solve(StochasticProblem(Euclidean(6), module.cost, data), seed=0)

        lock = threading.Lock()
        with pytest.raises(ValueError, match="cannot be pickled.*lock"):
            ProjectionProblem(Grassmann(6, 2), lambda y: lock and y.sum(), data)
