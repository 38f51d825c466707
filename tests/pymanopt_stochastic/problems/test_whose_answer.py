"""The answer is that of the user's function, called once on all the rows.

The reference is SciPy's minimum of that call. The cases cross the kind of cost with the number of
rows, their order and the backend.
"""

from functools import cache, partial

import autograd
import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import Euclidean
from scipy import optimize

from pymanopt_stochastic import StochasticProblem, solve


def logistic(xp, w, X, y):
    return xp.log(1 + xp.exp((1 - 2 * y) * (X @ w)))


def mean(xp, w, batch):
    X, y, _ = batch
    return xp.mean(logistic(xp, w, X, y)) + 0.01 * xp.sum(w**2)


def plain_sum(xp, w, batch):
    X, _, t = batch
    return xp.sum((X @ w - t) ** 2)


def penalised_sum(xp, w, batch):
    return plain_sum(xp, w, batch) + 1000 * xp.sum(w**2)


def weighted(xp, w, batch):
    X, y, _ = batch
    weights = 1 + 98 * y
    return xp.sum(weights * logistic(xp, w, X, y)) / xp.sum(weights) + 0.01 * xp.sum(w**2)


def by_class(xp, w, batch):
    """NaN on a batch without the rare class."""
    X, y, _ = batch
    losses = logistic(xp, w, X, y)
    return sum(xp.sum(c * losses) / xp.sum(c) for c in (y, 1 - y)) + 0.01 * xp.sum(w**2)


def centred(xp, w, batch):
    X, _, t = batch
    errors = X @ w - t
    return xp.mean((errors - xp.mean(errors)) ** 2)


def neighbouring(xp, w, batch):
    X, _, t = batch
    errors = X @ w - t
    return xp.mean(errors**2) + 10 * xp.mean((errors[1:] - errors[:-1]) ** 2)


def closed_over(xp, w, batch, size):
    """It fails on fewer rows than all."""
    X, _, t = batch
    return xp.mean(xp.linspace(0, 1, size, dtype=X.dtype) * (X @ w - t) ** 2)


KINDS = [mean, plain_sum, penalised_sum, weighted, by_class, centred, neighbouring, closed_over]
ORDERS = ["shuffled", "by class", "by column"]
# Around where the solver starts on batches, takes a sample, and monitors fewer rows than all. The
# sample's size changes its rule at 8,192 and 30,720 rows, and the batches' at 8,960 and 71,680.
SIZES = [5, 6, 64, 65, 1500, 1600, 2048, 2049, 8500, 20_000, 50_000, 75_000]
LIBRARIES = {"numpy": "numpy", "autograd": "autograd.numpy", "pytorch": "torch", "jax": "jax.numpy"}


@cache
def rows(size, order):
    """Features, a class of 1% or one row, and targets."""
    rng = np.random.default_rng(size)
    y = 1.0 * (rng.permutation(size) < max(size // 100, 1))
    X = rng.standard_normal((size, 3)) * [1, 2, 0.5] + y[:, None] + 1
    t = X @ [1, -2, 3] + np.sin(2 * X[:, 0]) + 2 + rng.standard_normal(size)
    key = {"shuffled": np.arange(size), "by class": y, "by column": X[:, 0]}[order]
    return tuple(part[np.argsort(key, kind="stable")] for part in (X, y, t))


def written_in(xp, kind, size):
    return partial(kind, xp, size=size) if kind is closed_over else partial(kind, xp)


def check_against_one_call(problem, kind, data):
    one_call = partial(written_in(anp, kind, len(data[0])), batch=data)
    gradient = autograd.grad(one_call)
    rough = optimize.minimize(one_call, np.zeros(3), jac=gradient, method="L-BFGS-B").x
    answer, point = optimize.root(gradient, rough, tol=1e-12).x, np.array([0.3, -0.2, 0.1])

    result = solve(problem, seed=0, verbosity=0)
    assert result.converged
    assert np.linalg.norm(result.point - answer) < 1e-7 * np.linalg.norm(answer)
    assert result.cost == pytest.approx(one_call(answer), rel=1e-10)
    assert float(problem.cost(point)) == pytest.approx(one_call(point), rel=1e-12)
    np.testing.assert_allclose(problem.riemannian_gradient(point), gradient(point), rtol=1e-10)


def cases():
    """Every kind meets every size, order and backend, but for JAX, which is slow to compile."""
    rng = np.random.default_rng(0)
    for kind in KINDS:
        backends = rng.permutation(["autograd", "numpy", "pytorch"] * 4)
        orders = rng.permutation(ORDERS * 4)
        for case in zip(SIZES, orders.tolist(), backends.tolist(), strict=True):
            yield kind, *case
    yield mean, 64, "shuffled", "jax"
    yield by_class, 1600, "by class", "jax"
    yield penalised_sum, 2049, "by column", "jax"


@pytest.mark.parametrize(("kind", "size", "order", "backend"), list(cases()))
def test_rows_in_memory(kind, size, order, backend):
    xp, data = pytest.importorskip(LIBRARIES[backend]), rows(size, order)
    options = {"backend": getattr(pymanopt.function, backend)}
    if backend == "numpy":
        options["euclidean_gradient"] = autograd.grad(written_in(anp, kind, size))
    given = tuple(map(xp.from_numpy, data)) if backend == "pytorch" else data
    problem = StochasticProblem(Euclidean(3), written_in(xp, kind, size), given, **options)
    check_against_one_call(problem, kind, data)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", KINDS)
def test_rows_on_dask_are_a_mean_or_are_refused_with_a_way_out(kind, order):
    da, data = pytest.importorskip("dask.array"), rows(8500, order)
    blocks = tuple(da.from_array(part, (3000, *part.shape[1:])) for part in data)
    problem = partial(StochasticProblem, Euclidean(3), written_in(anp, kind, 8500), blocks)
    if kind is mean:
        check_against_one_call(problem(), kind, data)
        return
    for call in partial(solve, problem(), seed=0), partial(problem().cost, np.ones(3)):
        with pytest.raises(ValueError, match="impossible, because they are in a Dask.*piece_size"):
            call()
    check_against_one_call(problem(piece_size=None), kind, data)
