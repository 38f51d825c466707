"""Dask arrays as data, against the same rows in memory."""

import os
import pickle
import threading

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt.manifolds import Euclidean, Grassmann
from scipy import sparse
from scipy.linalg import subspace_angles

from pymanopt_stochastic import AdaptiveSGD, ProjectionProblem, StochasticProblem, diagnose, solve

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

from pymanopt_stochastic._problems import cluster  # noqa: E402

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
        ((da.from_array(ROWS), TARGETS[1:]), "equal row counts"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        pca(data)


def test_on_a_cluster_a_worker_may_die_and_a_cost_must_pickle(tmp_path):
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

        lock = threading.Lock()
        with pytest.raises(ValueError, match="cannot be pickled.*lock"):
            ProjectionProblem(Grassmann(6, 2), lambda y: lock and y.sum(), data)
