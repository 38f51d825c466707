"""Passes over many rows: how few, and from a file."""

import os
import subprocess
import sys

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import Euclidean, Grassmann
from scipy.linalg import subspace_angles

from pymanopt_stochastic import AdaptiveSGD, StochasticGradientDescent, StochasticProblem, solve

ROWS = np.random.default_rng(0).standard_normal((200_000, 20)) / np.sqrt(np.arange(1, 21))
AXES = np.linalg.eigh(ROWS.T @ ROWS)[1][:, -3:]


def variance(point, batch):
    return -anp.sum((batch @ point) ** 2) / len(batch)


def test_pca_of_many_rows_takes_few_passes():
    read = []

    def counted(point, batch):
        read.append(len(batch))
        return variance(point, batch)

    result = solve(StochasticProblem(Grassmann(20, 3), counted, ROWS), tolerance=1e-6, seed=0)
    assert subspace_angles(result.point, AXES).max() < 1e-6
    assert sum(read) < 15 * len(ROWS)


@pytest.mark.parametrize("penalty", [0, 10_000])
def test_a_sum_over_many_rows_takes_few_passes_too(penalty):
    targets, read = ROWS @ np.ones(20) + np.sin(np.arange(len(ROWS))), []

    def ridge(w, batch):
        read.append(len(batch[0]))
        return anp.sum((batch[0] @ w - batch[1]) ** 2) + penalty * w @ w

    result = solve(StochasticProblem(Euclidean(20), ridge, (ROWS, targets)), tolerance=1e-6, seed=0)
    expected = np.linalg.solve(ROWS.T @ ROWS + penalty * np.eye(20), ROWS.T @ targets)
    np.testing.assert_allclose(result.point, expected, rtol=1e-5)
    assert sum(read) < 20 * len(ROWS)


@pytest.mark.skipif(sys.platform != "linux", reason="It limits the heap as Linux does.")
def test_a_mapped_file_larger_than_the_memory_allowed(tmp_path):
    with open(tmp_path / "rows", "wb") as file:
        for _ in range(8):
            ROWS.tofile(file)
    script = """
import re, resource, sys
sys.modules.update(torch=None, jax=None)
import numpy as np
from pymanopt.manifolds import Grassmann
from pymanopt_stochastic import ProjectionProblem, solve

np.linalg.eigh(np.ones((300, 300)) @ np.ones((300, 300)))  # BLAS takes its buffers.
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 128_000_000, -1))
rows = np.memmap("rows", float, "r").reshape(-1, 20)
try:
    rows.copy()
except MemoryError:
    problem = ProjectionProblem(Grassmann(20, 3), lambda y: -(y**2).sum() / len(y), rows)
    np.save("point", solve(problem, seed=0).point)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert subspace_angles(np.load(tmp_path / "point.npy"), AXES).max() < 1e-8


@pytest.mark.parametrize("branches", [False, True])
def test_a_jax_cost_is_traced_once_for_each_shape_unless_it_cannot_be(branches):
    pytest.importorskip("jax")
    calls = []

    def cost(point, batch):
        calls.append(len(batch))
        value = -((batch @ point) ** 2).sum() / len(batch)
        return 0.0 * value if branches and value > 0 else value

    manifold, optimizer = Grassmann(20, 3), AdaptiveSGD(max_iterations=40, seed=0, verbosity=0)
    problem = StochasticProblem(manifold, cost, ROWS[:500], backend=pymanopt.function.jax)
    expected = optimizer.run(StochasticProblem(manifold, variance, ROWS[:500])).point
    np.testing.assert_allclose(optimizer.run(problem).point, expected, atol=1e-9)
    # The gradient on a batch, and the cost on all the rows, on a third of them and on the rest.
    assert branches or sorted(calls) == [64, 166, 334, 500]


@pytest.mark.parametrize("count", [(), (3,), (5000,)], ids=str)
def test_a_jax_cost_follows_a_penalty_that_changes(count):
    pytest.importorskip("jax")
    rows, penalty = ROWS[:500, :3] + 1, np.zeros(count)

    def cost(point, batch):
        return ((batch - point) ** 2).sum() / len(batch) + (penalty * (point @ point)).mean()

    def raise_penalty(progress):
        nonlocal penalty
        penalty = np.full(count, 3.0 * (progress.iteration > 2))

    problem = StochasticProblem(Euclidean(3), cost, rows, backend=pymanopt.function.jax)
    for weight in 0.0, 9.0:
        penalty, expected = np.full(count, weight), rows.mean(axis=0) / (1 + weight)
        np.testing.assert_allclose(problem.cost(np.ones(3)), cost(np.ones(3), rows))
        np.testing.assert_allclose(solve(problem, seed=0, verbosity=0).point, expected, atol=1e-7)
    optimizer = StochasticGradientDescent(
        0.1, batch_size=500, max_iterations=20, callback=raise_penalty, verbosity=0
    )
    found = optimizer.run(problem, initial_point=np.zeros(3)).point
    np.testing.assert_allclose(found, rows.mean(axis=0) / 4, atol=1e-7)


def test_a_jax_cost_follows_an_array_that_its_program_does_not_show():
    jax = pytest.importorskip("jax")
    if not hasattr(jax.config, option := "jax_use_simplified_jaxpr_constants"):
        pytest.skip("This JAX writes every constant into the program.")
    script = """
import numpy as np, pymanopt
from pymanopt_stochastic import StochasticProblem, solve

def cost(point, batch):
    return ((batch - point) ** 2).sum() / len(batch) + (penalty * (point @ point)).mean()

manifold, rows = pymanopt.manifolds.Euclidean(3), np.ones((60, 3))
problem = StochasticProblem(manifold, cost, rows, backend=pymanopt.function.jax)
for weight in 1.0, 9.0:
    penalty = np.full(5000, weight)
    np.testing.assert_allclose(solve(problem, seed=0).point, 1 / (1 + weight), atol=1e-7)
"""
    # JAX reads the option when it is imported. PyTorch would only slow the start.
    script = "import sys; sys.modules.update(torch=None)" + script
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {option.upper(): "1"}, check=True
    )
