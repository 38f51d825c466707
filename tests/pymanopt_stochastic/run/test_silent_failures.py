"""Every optimizer converges on these, or says that it did not."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt import manifolds
from pymanopt.manifolds import Euclidean, Product, Stiefel
from scipy import sparse
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_info, threadpool_limits

from pymanopt_stochastic import (
    SVRG,
    Adam,
    AdaptiveSGD,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
    StopReason,
)

KINDS = {
    "adaptive": AdaptiveSGD,
    "sgd": StochasticGradientDescent,
    "momentum": partial(StochasticGradientDescent, momentum=0.9),
    "adam": Adam,
    "svrg": SVRG,
}


@pytest.fixture(params=KINDS)
def optimizer(request):
    return partial(KINDS[request.param], seed=0, verbosity=0, max_iterations=300)


def variance(projected):
    return -anp.sum(projected**2) / len(projected)


def test_a_pose_and_a_covariance_from_identities(rng, optimizer):
    turn, before = Rotation.from_rotvec([0.4, -0.8, 0.3]).as_matrix(), rng.normal(size=(500, 3))

    def cost(rotation, shift, covariance, batch):
        residuals = batch[0] @ rotation + shift - batch[1]
        return anp.sum(residuals**2) / len(residuals) + anp.sum((covariance - 2 * np.eye(3)) ** 2)

    factors = manifolds.SpecialOrthogonalGroup, Euclidean, manifolds.SymmetricPositiveDefinite
    manifold = Product([factor(3) for factor in factors])
    problem = StochasticProblem(manifold, cost, (before, before @ turn + [1, 2, 3]))
    point = optimizer().run(problem, initial_point=[np.eye(3), np.zeros(3), np.eye(3)]).point
    for part, goal in zip(point, [turn, [1, 2, 3], 2 * np.eye(3)], strict=True):
        assert np.allclose(part, goal, atol=0.02)


@pytest.mark.parametrize("goal", [0.05, 3.5, 40])
def test_positive_entries(rng, optimizer, goal):
    data = goal * (1 + 0.1 * rng.standard_normal((256, 2, 2)))
    problem = StochasticProblem(manifolds.Positive(2, 2), lambda x, b: anp.mean((x - b) ** 2), data)
    point = optimizer(max_iterations=1500).run(problem, initial_point=np.ones((2, 2))).point
    assert point == pytest.approx(data.mean(axis=0), rel=0.05)


def test_a_stack_of_covariances(rng, optimizer):
    rows = rng.standard_normal((512, 2, 3, 1)) * np.array([3, 1, 0.5])[:, None]
    manifold = manifolds.SymmetricPositiveDefinite(3, k=2)

    def cost(covariances, batch):
        spreads = anp.sum(batch * (anp.linalg.inv(covariances) @ batch)) / len(batch)
        return spreads + anp.sum(anp.linalg.slogdet(covariances)[1])

    point = optimizer().run(StochasticProblem(manifold, cost, rows)).point
    assert manifold.dist(point, np.mean(rows @ rows.swapaxes(-1, -2), axis=0)) < 0.15


def test_a_run_that_ends_far_above_its_start_says_so(optimizer):
    problem = StochasticProblem(
        Euclidean(2), lambda x, b: x @ x, np.ones(9), euclidean_gradient=lambda x, b: -2 * x
    )
    with pytest.warns(UserWarning, match="diverged.*gradient's sign"):
        result = optimizer(0.05, max_iterations=60).run(problem, initial_point=np.ones(2))
    assert result.stop_reason is StopReason.DIVERGED


def test_a_rise_from_0_on_the_monitored_rows_alone_is_no_divergence(rng):
    noise, rises = rng.standard_normal(20_000), []
    for shift in -1e-3, 1e-3:  # On one side, the monitored rows' mean is behind the start.
        rows = noise - noise.mean() + shift
        problem = StochasticProblem(
            Euclidean(1),
            lambda x, batch: np.mean(x**2 - 2 * x * batch),
            rows,
            euclidean_gradient=lambda x, _, mean=shift: 2 * (x - mean),
        )
        optimizer = StochasticGradientDescent(0.4, max_iterations=5, seed=0)
        result = optimizer.run(problem, initial_point=np.zeros(1))
        assert result.stop_reason is StopReason.MAX_ITERATIONS
        assert result.point == pytest.approx(shift, rel=0.01)
        rises.append(result.history.costs[-1] > result.history.costs[0])
    assert any(rises)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("rows_by", "cost_by"), [(np.float32(1e-12), 1), (1.0, 1e200), (1.0, 1e-200)]
)
def test_extreme_scales(rng, optimizer, form, rows_by, cost_by):
    rows = (rng.standard_normal((640, 8)) * [5, 4, 1, 1, 1, 1, 1, 1]).astype(type(rows_by))
    problem = ProjectionProblem(
        Stiefel(8, 2), lambda y: cost_by * variance(y), form(rows * rows_by)
    )
    point = optimizer(max_iterations=200).run(problem).point
    assert np.sum(point[:2] ** 2) > 1.98


def test_gradients_that_underflow_are_reported(rng, optimizer):
    rows = (1e-30 * rng.standard_normal((64, 8))).astype(np.float32)
    with pytest.warns(UserWarning, match="never moved.*float32"):
        optimizer(max_iterations=5).run(ProjectionProblem(Stiefel(8, 2), variance, rows))


def test_a_run_never_takes_all_the_rows_at_once(rng, optimizer):
    sizes, rows = [], rng.standard_normal((20_000, 2))

    def cost(x, batch):
        sizes.append(len(batch))
        return anp.mean((x - batch) ** 2)

    problem = StochasticProblem(Euclidean(2), cost, rows)
    result = optimizer(max_iterations=3, min_gradient_norm=1e-9, monitor_every=2).run(problem)
    assert result.cost == pytest.approx(np.mean((result.point - rows) ** 2))
    assert result.gradient_norm == pytest.approx(np.linalg.norm(result.point - rows.mean(axis=0)))
    assert max(sizes) <= 2048
    assert np.allclose(problem.euclidean_gradient(np.zeros(2)), -rows.mean(axis=0))


def test_runs_that_end_out_of_order_leave_the_threads_as_they_were(documents):
    problem = ProjectionProblem(Stiefel(70, 2), variance, documents)
    first_began, second_began = Event(), Event()

    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def run(began, wait):
        during = []

        def pause(_):
            began.set()
            wait(timeout=60)
            during.extend(counts())

        AdaptiveSGD(max_iterations=1, verbosity=0, callback=pause).run(problem)
        return during

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        first = pool.submit(run, first_began, second_began.wait)
        first_began.wait(timeout=60)
        assert run(second_began, first.result) == first.result() == [1]
        assert counts() == {2}


@pytest.mark.parametrize(
    "fault",
    [
        "caching.tempfile.TemporaryFile = refuse",  # How Numba tries a folder.
        "caching.IndexDataCacheFile.save = refuse",
        "caching.IndexDataCacheFile._load_index = lambda _: pickle.loads(b'')",
        "numba.config.DISABLE_JIT = True",
    ],
    ids=["no writable folder", "full disk", "emptied index", "no compiler"],
)
def test_the_sparse_step_outlives_a_fault_of_numba(fault, tmp_path):
    script = f"""
import pickle, sys
sys.modules.update(torch=None, jax=None)
import numba
from numba.core import caching
from scipy import sparse

def refuse(*_, **__):
    raise OSError("Read-only file system, or a full one")

{fault}
from pymanopt_stochastic._sparse.rows import SparseRows
print(SparseRows(2 * sparse.eye(3)).times(sparse.eye(3).toarray()).trace())
"""
    environment = os.environ | {"NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert float(printed) == 6
