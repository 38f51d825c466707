"""solve(manifold, cost), with restarts."""

from functools import partial

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import ComplexCircle, Euclidean, Grassmann, Product, Sphere, Stiefel
from scipy.linalg import subspace_angles
from scipy.optimize import curve_fit
from scipy.special import j0

from pymanopt_stochastic import L1, Constraint, StopReason, solve

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
QUIET, NUMPY = {"seed": 0, "verbosity": 0}, pymanopt.function.numpy


@pytest.mark.parametrize("backend", [pymanopt.function.autograd, NUMPY], ids=["autograd", "numpy"])
@pytest.mark.parametrize("has_data", [False, True])
def test_a_plain_function_with_or_without_data(rng, backend, has_data):
    rows = rng.standard_normal((200, 6)) * [3, 2, 1, 1, 1, 1]

    def cost(point, batch, *, sign=-1):
        return sign * anp.mean((batch @ point) ** 2)

    given = {"cost": cost, "data": rows} if has_data else {"cost": partial(cost, batch=rows)}
    result = solve(Grassmann(6, 2), **given, backend=backend, **QUIET)
    assert result.converged
    assert subspace_angles(result.point, np.linalg.svd(rows)[2][:2].T).max() < 1e-7


def test_differences_serve_a_function_that_nothing_can_trace(rng):
    def curve(times, height, rate):
        return height * j0(rate * times)

    times = np.linspace(0, 3000, 50)
    seen = curve(times, 4e4, 1e-3) + 100 * rng.standard_normal(50)
    expected = curve_fit(curve, times, seen, [3e4, 9e-4], xtol=1e-14, ftol=1e-14)[0]
    result = solve(
        Euclidean(2),
        lambda x: np.sum((curve(times, *x) - seen) ** 2),
        backend=NUMPY,
        initial_point=[3e4, 9e-4],
        **QUIET,
    )
    assert result.converged
    assert result.point == pytest.approx(expected, rel=1e-6)


def test_differences_on_a_product_with_a_complex_factor_and_a_constraint():
    result = solve(
        Product([ComplexCircle(2), Euclidean(1)]),
        lambda z, x: np.linalg.norm(z - [1j, -1]) ** 2 + float(x[0]) ** 2,
        backend=NUMPY,
        constraints=Constraint(lambda z, x: np.array([float(x[0])]), lower=2),
        **QUIET,
    )
    assert np.concatenate(result.point) == pytest.approx([1j, -1, 2], abs=1e-7)


def test_differences_refuse_a_large_point():
    with pytest.raises(ValueError, match="up to 1,000 entries.*autograd.numpy"):
        solve(Sphere(2000), lambda x: x[0], backend=NUMPY)


MATRIX = np.diag(np.arange(100.0))


@pytest.mark.parametrize(
    "cost",
    [
        lambda x: np.linalg.slogdet(x.T @ MATRIX @ x)[1],
        lambda x: float(x[0, 0]),
        lambda x: np.trace(np.dot(np.dot(x.T, MATRIX), x)),
    ],
    ids=["fails", "float", "entry by entry"],
)
def test_plain_numpy_is_told_the_way_out(cost):
    with pytest.raises(ValueError, match="import autograd.numpy as np.*central differences"):
        solve(Stiefel(100, 3), cost)


def test_a_costs_own_error_is_not_blamed_on_autograd():
    with pytest.raises(IndexError):
        solve(Sphere(3), lambda x: x[5])


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((Sphere(3),), {}, "cost must be a plain function"),
        ((anp.sum, Sphere(3)), {}, "a manifold and a cost"),
        ((Sphere(3), NUMPY(Sphere(3))(lambda x: 0)), {}, "no decorator"),
        ((Sphere(3), anp.sum), {"backend": "jax"}, "backend must be"),
        ((Sphere(3), anp.sum), {"n_init": 0}, "n_init must be"),
        ((Sphere(3), anp.sum), {"n_jobs": 0}, "n_jobs must be"),
        ((Sphere(3), anp.sum), {"max_iterations": -1}, "max_iterations must be"),
    ],
)
def test_bad_arguments(arguments, options, words):
    with pytest.raises(ValueError, match=words):
        solve(*arguments, **options)


@pytest.mark.parametrize("most", [0, 3])
def test_max_iterations_counts_the_steps_on_batches_too(digits, most):
    with pytest.warns(UserWarning, match="max iterations"):
        result = solve(
            Sphere(64), lambda x, b: -anp.mean((b @ x) ** 2), data=digits, max_iterations=most
        )
    assert result.iterations == most


def wells(**options):
    """Each axis, with either sign, is a minimum, at minus its depth."""
    return solve(Sphere(3), lambda x: -anp.sum(x**4 * [3, 2.5, 2]), **QUIET | options)


def test_restarts_list_each_distinct_minimum_once():
    result = wells(n_init=20)
    assert [minimum.cost for minimum in result.minima] == pytest.approx([-3, -2.5, -2])
    assert sum(minimum.count for minimum in result.minima) == 20
    assert abs(result.point) == pytest.approx([1, 0, 0], abs=1e-8)
    assert result.count == result.minima[0].count
    assert "best of 20 starts" in result.stopping_criterion


def test_the_first_start_is_the_one_that_a_single_run_takes():
    assert any((m.point == wells().point).all() for m in wells(n_init=2).minima)
    costs = [m.cost for m in wells(n_init=2, initial_point=[0, 0.1, 0.99**0.5]).minima]
    assert costs[-1] == pytest.approx(-2)


def test_minima_at_a_cost_of_zero_are_one():
    result = solve(Euclidean(2), lambda x: anp.sum((x**2 - 1) ** 2), n_init=6, **QUIET)
    assert [minimum.count for minimum in result.minima] == [6]


def summary(result):
    return [(minimum.count, minimum.point.tolist()) for minimum in result.minima]


def test_the_result_does_not_depend_on_the_jobs_or_on_a_cluster():
    joblib, distributed = pytest.importorskip("joblib"), pytest.importorskip("distributed")
    options = {
        "n_init": 5,
        "penalty": L1(0.1),
        "constraints": Constraint(lambda x: x[0], upper=0.9),
    }
    expected = summary(wells(**options))
    assert summary(wells(n_jobs=2, **options)) == expected
    cluster = {"processes": False, "dashboard_address": None, "threads_per_worker": 1}
    with distributed.Client(**cluster), joblib.parallel_config(backend="dask"):
        assert summary(wells(n_jobs=-1, **options)) == expected


def test_ctrl_c_keeps_the_starts_that_are_done():
    firsts = []

    def interrupt(progress):
        firsts.extend([progress] * (progress.iteration == 1))
        if len(firsts) == 3:
            raise KeyboardInterrupt

    result = wells(n_init=50, callback=interrupt)
    assert sum(minimum.count for minimum in result.minima) == 2


def test_the_time_is_for_all_the_starts():
    with pytest.warns(UserWarning, match="Only the first start was run"):
        result = wells(n_init=50, max_time=0)
    assert (result.stop_reason, result.minima) == (StopReason.MAX_TIME, [])


def test_the_history_shows_the_gradient_falling_on_a_log_scale():
    from matplotlib.figure import Figure

    result = wells()
    norms, ax = result.history.gradient_norms, result.history.plot(Figure().add_subplot())
    assert (ax.get_yscale(), list(ax.lines[0].get_ydata())) == ("log", norms)
    assert norms[-1] == pytest.approx(result.gradient_norm)
    assert norms[-1] < 1e-7 * norms[0]
