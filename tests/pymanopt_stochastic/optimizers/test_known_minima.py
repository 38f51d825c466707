"""Every rule on every example problem, on every manifold, and with every backend."""

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt import manifolds
from pymanopt.manifolds import Stiefel
from pymanopt.optimizers import ConjugateGradient, SteepestDescent
from scipy.linalg import orthogonal_procrustes

from pymanopt_stochastic import (
    SVRG,
    Adam,
    AdaptiveSGD,
    StochasticGradientDescent,
    StochasticProblem,
)

RULES = {
    "adaptive": (AdaptiveSGD, {}),
    "adaptive with momentum": (AdaptiveSGD, {"momentum": 0.9}),
    "sgd": (StochasticGradientDescent, {}),
    "momentum": (StochasticGradientDescent, {"momentum": 0.9}),
    "nesterov": (StochasticGradientDescent, {"momentum": 0.9, "nesterov": True}),
    "averaged": (StochasticGradientDescent, {"average": True}),
    "adam": (Adam, {}),
    "svrg": (SVRG, {}),
}


def optimizer(rule, *arguments, **options):
    kind, settings = RULES[rule]
    return kind(*arguments, seed=0, verbosity=0, **settings, **options)


def pca(data, weights):
    def cost(point, batch):
        return -anp.sum(weights * (batch @ point) ** 2) / len(batch)

    minimum = -weights @ np.linalg.eigvalsh(data.T @ data / len(data))[::-1][: len(weights)]
    return StochasticProblem(Stiefel(data.shape[1], len(weights)), cost, data), minimum


def spread(rng):
    return rng.standard_normal((640, 8)) * [5, 4, 3, 1, 1, 1, 1, 1]


def procrustes(rng):
    before = rng.standard_normal((640, 4))
    hidden = np.linalg.qr(rng.standard_normal((4, 4)))[0]
    hidden[:, 0] *= np.linalg.det(hidden)
    after = before @ hidden + 0.3 * rng.standard_normal((640, 4))

    def cost(point, batch):
        return anp.sum((batch[0] @ point - batch[1]) ** 2) / len(batch[0])

    minimum = cost(orthogonal_procrustes(before, after)[0], (before, after))
    return StochasticProblem(Stiefel(4, 4), cost, (before, after)), minimum


def ica(rng):
    # With every sign and order of the sources present, the true unmixing is exactly optimal.
    base = rng.laplace(size=(100, 2))
    signs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    sources = np.concatenate([part * sign for part in (base, base[:, ::-1]) for sign in signs])

    def cost(point, batch):
        return anp.sum(anp.log(anp.cosh(batch @ point))) / len(batch)

    mixed = sources @ np.array([[0.8, 0.6], [-0.6, 0.8]])
    return StochasticProblem(Stiefel(2, 2), cost, mixed), cost(np.eye(2), sources)


EXAMPLES = {
    "pca": lambda rng: pca(spread(rng), np.ones(3)),
    "brockett": lambda rng: pca(spread(rng), np.array([3.0, 2.0, 1.0])),
    "procrustes": procrustes,
    "ica": ica,
}


@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize("rule", RULES)
def test_every_rule_on_every_example(rng, orthonormal, rule, example):
    problem, minimum = EXAMPLES[example](rng)
    shape = problem.manifold.zero_vector(None).shape
    start = np.eye(*shape) if shape[0] == shape[1] else orthonormal(*shape)
    result = optimizer(rule, max_iterations=600).run(problem, initial_point=start)
    assert -1e-9 < (result.cost - minimum) / (problem.cost(start) - minimum) < 0.01


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_pca_on_the_digits_at_the_defaults(digits, scale):
    problem, minimum = pca(digits * scale, np.ones(10))
    assert optimizer("sgd").run(problem).cost / minimum > 0.99


@pytest.mark.parametrize("rule", RULES)
def test_the_scale_of_the_cost_changes_nothing(rng, rule):
    data = spread(rng)
    small, large = (
        optimizer(rule, max_iterations=30).run(pca(data, np.full(3, scale))[0]).point
        for scale in (1e-6, 1e6)
    )
    assert np.abs(small - large).max() < 1e-6


@pytest.mark.parametrize("rule", ["sgd", "momentum", "adam", "svrg"])
def test_a_good_start_is_never_thrown_away(digits, rule):
    data = digits - digits.mean(axis=0)
    problem, minimum = pca(data, np.ones(10))
    costs = []
    watched = optimizer(rule, max_iterations=100, callback=lambda p: costs.append(p.cost))
    watched.run(problem, initial_point=np.linalg.eigh(data.T @ data)[1][:, -10:])
    assert max(costs) / minimum > 0.985


def test_a_steep_direction_that_the_gradient_hides_stays_stable():
    manifold, curvatures = manifolds.Euclidean(2), np.array([1.0, 50.0])
    cost = pymanopt.function.autograd(manifold)(lambda x: anp.sum(curvatures * x**2))
    costs = []
    watched = optimizer("sgd", max_iterations=300, callback=lambda p: costs.append(p.cost))
    watched.run(pymanopt.Problem(manifold, cost), initial_point=np.array([1.0, 1e-5]))
    assert max(costs) < 1
    assert costs[-1] < 0.05


def test_svrg_converges_linearly_where_sgd_stalls(rng):
    problem, minimum = pca(spread(rng), np.array([3.0, 2.0, 1.0]))
    options = {"max_iterations": 600, "monitor_every": 100}
    gaps = np.array(optimizer("svrg", 0.004, **options).run(problem).history.costs) - minimum
    assert gaps[-1] < 1e-8
    assert all(
        after < max(before / 5, 1e-11) for before, after in zip(gaps, gaps[1:], strict=False)
    )
    assert optimizer("sgd", 0.004, **options).run(problem).cost - minimum > 1e-3


@pytest.mark.parametrize("data", [iter([np.eye(3)]), [np.eye(3)], lambda rng, size: np.eye(3)])
def test_svrg_refuses_data_that_is_not_a_finite_set(data):
    problem = StochasticProblem(Stiefel(3, 1), lambda p, b: anp.sum(b @ p), data)
    with pytest.raises(ValueError, match="finite data set"):
        optimizer("svrg").run(problem)


def test_averaging_beats_the_last_iterate_and_stays_on_the_manifold(rng):
    problem, minimum = pca(spread(rng), np.ones(3))
    last, mean = (optimizer(r, 0.01, max_iterations=300).run(problem) for r in ("sgd", "averaged"))
    assert mean.cost - minimum < (last.cost - minimum) / 10
    assert np.allclose(mean.point.T @ mean.point, np.eye(3), 0, 1e-12)


@pytest.fixture(scope="module")
def peers():
    """Steepest descent's result on each manifold, which is the same for every rule."""
    return {}


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "momentum"])
def test_every_manifold_against_pymanopts_steepest_descent(
    any_manifold, nearest_point_problem, rule, peers
):
    problem, start = nearest_point_problem(any_manifold)
    ours = optimizer(rule, max_iterations=120)
    if isinstance(any_manifold, manifolds.PoincareBall) and rule not in (
        "adaptive",
        "sgd",
        "averaged",
    ):
        with pytest.raises(ValueError, match="(momentum|SVRG).* 'transport'.* PoincareBall"):
            ours.run(problem)
        return
    result = ours.run(problem, initial_point=start)
    if any_manifold not in peers:
        descent = SteepestDescent(verbosity=0, max_iterations=30)
        peers[any_manifold] = descent.run(problem, initial_point=start)
    peer = peers[any_manifold]
    assert result.iterations == 120
    assert result.cost - peer.cost < 0.05 * (problem.cost(start) - peer.cost)
    # The end point passes the check that a start must pass, so it is on the manifold.
    optimizer("sgd", 0.1, max_iterations=0).run(problem, initial_point=result.point)


def test_the_unitary_group_reaches_its_goal(nearest_point_problem):
    problem, start = nearest_point_problem(manifolds.UnitaryGroup(3))
    result = optimizer("sgd", max_iterations=300).run(problem, initial_point=start)
    assert result.cost < 1.1 * 9 * 0.05**2  # The noise alone.


def test_fixed_rank_points_do_not_drift_under_long_steps(nearest_point_problem):
    problem, start = nearest_point_problem(manifolds.FixedRankEmbedded(5, 4, 2))
    u, _, vt = optimizer("sgd", 0.95, batch_size=1, max_iterations=500).run(problem).point
    assert np.allclose([u.T @ u, vt @ vt.T], np.eye(2), 0, 1e-12)


@pytest.mark.parametrize("rule", RULES)
def test_a_product_with_its_riemannian_gradient_as_a_tuple(rng, rule):
    sphere, data = manifolds.Sphere(3), rng.standard_normal((256, 3)) / 4 + [1, 2, 2]
    problem = StochasticProblem(
        manifolds.Product([sphere, manifolds.Euclidean(3)]),
        lambda a, b, rows: np.mean(np.sum((b - rows) ** 2, axis=1) - rows @ a),
        data,
        riemannian_gradient=lambda a, b, rows: (
            sphere.projection(a, -rows.mean(axis=0)),
            2 * (b - rows.mean(axis=0)),
        ),
    )
    mean = data.mean(axis=0)
    point = optimizer(rule, max_iterations=1000).run(problem).point
    assert np.allclose(point, [mean / np.linalg.norm(mean), mean], atol=0.02)


def test_a_square_start_keeps_its_determinant(rng, retraction):
    problem, minimum = procrustes(rng)
    for sign in (1, -1):
        descent = optimizer("sgd", retraction=retraction, max_iterations=200)
        result = descent.run(problem, initial_point=np.diag([sign, 1, 1, 1]))
        assert np.linalg.det(result.point) == pytest.approx(sign)
        assert (result.cost < minimum + 0.1) == (sign == 1)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_plain_problem_whose_gradient_is_a_sample(rng, noise):
    manifold, matrix = manifolds.Sphere(5), np.diag([1.0, 2, 3, 4, 8])
    decorate = pymanopt.function.numpy(manifold)
    problem = pymanopt.Problem(
        manifold,
        decorate(lambda x: -x @ matrix @ x),
        euclidean_gradient=decorate(lambda x: -2 * matrix @ x + noise * rng.standard_normal(5)),
    )
    assert optimizer("sgd", max_iterations=1000).run(problem).cost < -7.95


@pytest.mark.parametrize("backend", ["pytorch", "jax"])
@pytest.mark.parametrize("rule", ["adaptive", "sgd", "adam", "svrg"])
def test_backends_take_autograds_steps(rng, backend, rule):
    library = pytest.importorskip("torch" if backend == "pytorch" else "jax.numpy")
    data = spread(rng)
    reference, minimum = pca(data, np.ones(3))
    problem = StochasticProblem(
        Stiefel(8, 3),
        lambda point, batch: -((batch @ point) ** 2).sum() / len(batch),
        library.asarray(data),
        backend=getattr(pymanopt.function, backend),
    )
    ours, expected = (optimizer(rule, max_iterations=20).run(p) for p in (problem, reference))
    assert np.allclose(ours.point, expected.point, 0, 1e-8)
    polished = ConjugateGradient(verbosity=0).run(problem, initial_point=ours.point)
    assert float(polished.cost) == pytest.approx(minimum)


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_matrix_completion_far_from_the_scale_of_the_start(rng, scale):
    matrix = scale * rng.standard_normal((20, 2)) @ rng.standard_normal((2, 15))
    rows, columns = np.nonzero(rng.random(matrix.shape) < 0.7)

    def cost(u, s, vt, batch):
        i, j, values = batch
        return anp.mean((anp.sum(u[i] * s * vt.T[j], axis=1) - values) ** 2)

    data = rows, columns, matrix[rows, columns]
    problem = StochasticProblem(manifolds.FixedRankEmbedded(20, 15, 2), cost, data)
    assert optimizer("sgd", max_iterations=1500).run(problem).cost < 0.01 * np.mean(matrix**2)


def test_svrg_by_default_solves_an_ill_conditioned_sum(rng):
    inputs = rng.standard_normal((640, 3)) * [1, 0.3, 0.1]
    outputs = inputs @ np.ones(3) + rng.standard_normal(640)
    problem = StochasticProblem(
        manifolds.Euclidean(3), lambda x, b: anp.mean((b[0] @ x - b[1]) ** 2), (inputs, outputs)
    )
    expected = np.linalg.lstsq(inputs, outputs, rcond=None)[0]
    assert np.allclose(optimizer("svrg").run(problem).point, expected, atol=1e-4)


def test_a_real_start_on_a_complex_manifold_turns():
    problem = StochasticProblem(
        manifolds.ComplexCircle(2), lambda z, b: -anp.sum(anp.imag(z)), np.ones(2)
    )
    result = optimizer("sgd", max_iterations=100).run(problem, initial_point=np.ones(2))
    assert np.allclose(result.point, 1j, atol=1e-4)
