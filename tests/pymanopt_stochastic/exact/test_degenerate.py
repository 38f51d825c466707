"""Verdicts where derivatives mislead: tiny entries, saturated terms, flat and jumping Hessians."""

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from autograd.scipy.special import logsumexp
from pymanopt.manifolds import (
    ComplexGrassmann,
    Euclidean,
    FixedRankEmbedded,
    Grassmann,
    Product,
    Sphere,
    Stiefel,
)
from scipy.optimize import least_squares

from pymanopt_stochastic import (
    LBFGS,
    ComplexStiefel,
    StochasticProblem,
    StopReason,
    diagnose,
    solve,
)

SEEDS = range(4)


def run(problem, start=None, **options):
    options = {"seed": 0, "verbosity": 0, "max_iterations": 2000, **options}
    return LBFGS(**options).run(problem, initial_point=start)


TIMES = np.linspace(0, 100, 60)
DECAY = 2 * np.exp(-0.05 * TIMES) + 0.01 * np.random.default_rng(0).standard_normal(60)
BEST_FIT = least_squares(lambda p: p[0] * np.exp(-p[1] * TIMES) - DECAY, [2, 0.05], xtol=1e-15).x


def misfit(size, rate):
    return anp.mean((size * anp.exp(-rate * TIMES) - DECAY) ** 2)


@pytest.mark.parametrize("is_product", [False, True])
def test_a_curve_fit_converges_only_at_its_minimum(plain, is_product):
    problem = plain(Euclidean(2), lambda p: misfit(*p))
    if is_product:
        problem = plain(Product([Euclidean(1)] * 2), misfit)
    results = [run(problem, seed=seed, max_iterations=300) for seed in range(12)]
    found = [np.ravel(result.point) for result in results if result.converged]
    assert len(found) >= 6
    assert np.array(found) == pytest.approx(np.tile(BEST_FIT, (len(found), 1)), rel=1e-6)


@pytest.mark.parametrize("size", [0, 1e-22, 1e-14, "best"])
@pytest.mark.parametrize("rate", [-0.3, -1.3])
def test_a_tiny_entry_that_moves_the_cost_is_no_minimum(plain, size, rate):
    curve = np.exp(-rate * TIMES)
    start = np.array([curve @ DECAY / (curve @ curve) if size == "best" else size, rate])
    result = run(plain(Euclidean(2), lambda p: misfit(*p)), start, max_iterations=100)
    assert not result.converged or result.point == pytest.approx(BEST_FIT, rel=1e-6)


def test_a_short_step_that_would_lower_the_cost_much_is_taken(plain):
    problem = plain(Euclidean(2), lambda x: (1e20 * x[0] - 1) ** 2 + (x[1] - 1) ** 2)
    result = run(problem, np.array([1e-12, 1]))
    assert result.converged
    assert result.point == pytest.approx([1e-20, 1], rel=1e-7, abs=0)


@pytest.mark.parametrize("rate", [20, 100, 1000])
def test_a_saturated_term_is_no_minimum(plain, rate):
    problem, start = plain(Euclidean(2), lambda p: misfit(*p)), np.array([DECAY[0], rate])
    result = run(problem, start)
    assert not result.converged or result.point == pytest.approx(BEST_FIT, rel=1e-6)
    assert diagnose(problem, start).distance > 0.1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_category_with_one_class_has_no_best_weights(plain, seed):
    """The direction in which the cost falls for ever is no axis."""
    rows = np.column_stack([np.ones(60), np.eye(3)[np.arange(60) % 3, 1:]])
    signs = np.where((np.arange(60) % 3 == 0) | (np.arange(60) < 25), 1, -1)
    problem = plain(Euclidean(3), lambda w: anp.mean(anp.logaddexp(0, -signs * (rows @ w))))
    assert not run(problem, seed=seed).converged


def mixture(rows):
    def cost(means, shares):
        scores = shares - logsumexp(shares) - anp.sum((rows[:, None] - means) ** 2, 2) / 2
        return -anp.mean(logsumexp(scores, axis=1))

    return Product([Euclidean(2, 2), Euclidean(2)]), cost


def test_a_component_that_has_underflowed_is_no_minimum(plain, rng):
    rows = rng.standard_normal((50, 2)) + np.repeat([[100, 0], [100, 6]], 25, axis=0)
    assert not run(plain(*mixture(rows)), [np.array([[100.0, 3], [0, 0]]), np.zeros(2)]).converged


def test_a_symmetry_is_not_taken_for_underflow(plain, rng):
    centres = np.array([[100.0, 0], [0, 60]])
    rows = rng.standard_normal((50, 2)) + np.repeat(centres, [20, 30], axis=0)
    result = run(plain(*mixture(rows)), [centres, np.ones(2)])
    assert result.converged
    assert result.point[0] == pytest.approx(np.array([rows[:20].mean(0), rows[20:].mean(0)]))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_feature_that_is_always_zero_is_no_saturated_term(plain, rng, seed):
    rows, outputs = rng.standard_normal((30, 5)) * [1, 0, 1, 1, 0], rng.standard_normal(30)
    result = run(plain(Euclidean(5), lambda w: anp.mean((rows @ w - outputs) ** 2)), seed=seed)
    assert result.converged
    assert rows @ result.point == pytest.approx(rows @ np.linalg.lstsq(rows, outputs, None)[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_cubes_leave_a_start_with_no_gradient_and_no_curvature(plain, seed):
    problem = plain(Stiefel(6, 3), lambda x: -anp.sum(np.array([0, 0, 0, 3, 2, 1]) @ x**3))
    result = run(problem, np.eye(6, 3), seed=seed)
    assert result.converged
    assert result.cost == pytest.approx(-6)


SADDLES = {
    "quartics of both signs": lambda x: x[0] ** 4 - 0.05 * x[1] ** 4 + x[1] ** 6 + x[2] ** 2,
    "a curved way down": lambda x: (x[1] - x[0] ** 2) * (x[1] - 2 * x[0] ** 2) + x[2] ** 2,
    "a product": lambda x: x[0] * x[1] * x[2] ** 2 + anp.sum(x**2) ** 3,
    "down on one side of a hinge": lambda x: (
        10 * anp.maximum(x[0], 0) ** 2 - x[0] ** 2 + anp.sum(x**2) ** 2 + anp.sum(x[1:] ** 2)
    ),
}


@pytest.mark.parametrize("name", SADDLES)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_saddle_that_no_straight_line_need_show(plain, name, seed):
    result = run(plain(Euclidean(3), lambda x: SADDLES[name](x - 1)), np.ones(3), seed=seed)
    assert not result.converged or result.cost < -1e-6


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5, 1e-8])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_inflection_that_is_reached_from_above(plain, orthonormal, tolerance, seed):
    axes = orthonormal(3, 3)

    def cost(x):
        u, *others = axes @ (x - 1)
        return u**3 + u**4 / 4 + others[0] ** 2 + others[1] ** 2

    result = run(plain(Euclidean(3), cost), 1 + axes[0] / 2, tolerance=tolerance, seed=seed)
    assert result.converged
    assert result.cost == pytest.approx(-27 / 4, rel=1e-3)


WEIGHTED = np.outer(np.arange(1, 7), [2, 1])


@pytest.mark.parametrize(
    ("manifold", "cost"),
    [
        (Grassmann(6, 2), lambda x: anp.sum(WEIGHTED * x**2)),
        (Grassmann(6, 2, k=3), lambda x: anp.sum(WEIGHTED * x**2)),
        (Grassmann(6, 2), lambda x: anp.sum(WEIGHTED[:, 1:] * x**2) + anp.sum(anp.abs(x))),
        (Grassmann(6, 1), lambda x: anp.sum(x)),
        (ComplexGrassmann(6, 1), lambda x: anp.sum(anp.real(x))),
        (Product([Sphere(2), Grassmann(6, 2)]), lambda a, x: a[0] + anp.sum(WEIGHTED * x**2)),
    ],
    ids=["weights", "stack", "l1", "sign", "phase", "product"],
)
def test_a_cost_of_the_basis_on_a_manifold_of_subspaces_is_named(plain, manifold, cost):
    problem = plain(manifold, cost)
    with pytest.warns(UserWarning, match="changes with the basis.* use Stiefel"):
        result = solve(problem, seed=0, verbosity=0)
    assert (result.converged, result.stop_reason) == (False, StopReason.DEPENDS_ON_BASIS)
    assert "changes with the basis" in str(diagnose(problem, result.point))


def test_a_cost_of_the_basis_is_named_on_many_rows(rng):
    rows = rng.standard_normal((20_000, 6)) * np.arange(1, 7)
    problem = StochasticProblem(Grassmann(6, 2), lambda x, b: anp.mean((b @ x) ** 4), rows)
    assert run(problem).stop_reason is StopReason.DEPENDS_ON_BASIS


def test_a_noisy_cost_of_the_subspace_is_not_blamed_on_the_basis(plain, rng):
    problem = plain(
        Grassmann(6, 2),
        lambda x: np.sum(WEIGHTED[:, 1:] * x**2) + 1e-4 * rng.standard_normal(),
        euclidean_gradient=lambda x: 2 * WEIGHTED[:, 1:] * x,
    )
    assert run(problem).stop_reason is not StopReason.DEPENDS_ON_BASIS


@pytest.mark.parametrize("seed", range(8))
def test_columns_that_are_right_up_to_their_phases(plain, rng, seed):
    goal = np.linalg.qr(rng.standard_normal((6, 6)) + 1j * rng.standard_normal((6, 6)))[0]
    problem = plain(
        ComplexStiefel(6, 6), lambda u: anp.sum(1 - anp.abs(anp.diag(anp.conj(u).T @ goal)) ** 2)
    )
    result = run(problem, seed=seed)
    assert result.converged
    assert np.abs(result.point.conj().T @ goal) == pytest.approx(np.eye(6), abs=1e-8)


@pytest.mark.parametrize(
    "values", [[3, 2, 1], [1], [1e6, 1e4], [3, 2, 1, 1e-3, 1e-5], [3, 2, 1, 1e-6]], ids=str
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_matrix_of_lower_rank_than_the_manifolds(plain, rng, orthonormal, values, is_weighted):
    goal = orthonormal(20, len(values)) * values @ orthonormal(10, len(values)).T
    weights = 1 + is_weighted * 9 * rng.random(goal.shape)
    problem = plain(
        FixedRankEmbedded(20, 10, 5), lambda u, s, vt: anp.sum(weights * (u * s @ vt - goal) ** 2)
    )
    result = run(problem)
    u, s, vt = result.point
    assert result.converged
    assert np.linalg.norm(u * s @ vt - goal) < 2e-8 * np.linalg.norm(goal)
    assert diagnose(problem, result.point).distance < 1e-8


def test_a_matrix_of_lower_rank_that_should_grow_is_no_minimum(plain):
    goal = np.diag([3.0, 2, 0, 0])
    problem = plain(FixedRankEmbedded(4, 4, 2), lambda u, s, vt: anp.sum((u * s @ vt - goal) ** 2))
    axes = np.eye(4)[:, [0, 3]]
    result = run(problem, (axes, np.array([3, 1e-12]), axes.T))
    assert result.converged
    assert result.point[1] == pytest.approx([3, 2])


@pytest.mark.parametrize("weight", [0.01, 10, 1e5])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_squared_hinge_that_is_just_active(plain, weight, seed):
    goal = np.array([1, 0, 0, 2, -1.0])
    problem = plain(
        Euclidean(5), lambda x: anp.sum((x - goal) ** 2 + weight * anp.maximum(0, -x) ** 2)
    )
    result = run(problem, seed=seed)
    assert result.converged
    assert result.point == pytest.approx([1, 0, 0, 2, -1 / (1 + weight)], abs=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_squared_hinge_that_is_just_active_on_a_manifold(plain, seed):
    problem = plain(
        Stiefel(6, 2), lambda x: anp.sum(WEIGHTED * x**2 + 20 * anp.maximum(0, -x) ** 2)
    )
    result = run(problem, np.matmul(*np.linalg.svd(np.eye(6, 2) - 0.1, False)[::2]), seed=seed)
    assert result.converged
    assert result.point == pytest.approx(np.eye(6, 2), abs=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_inequalities_that_can_all_be_met(plain, rng, seed):
    rows = rng.standard_normal((12, 4))
    bounds = rows @ [3, -2, 1, 4] - 0.5
    problem = plain(Euclidean(4), lambda x: anp.sum(anp.maximum(0, bounds - rows @ x) ** 2))
    result = run(problem, seed=seed)
    assert result.converged
    assert (rows @ result.point >= bounds - 1e-7).all()


def test_a_curve_fit_in_pytorch():
    torch = pytest.importorskip("torch")
    times, values, manifold = torch.asarray(TIMES), torch.asarray(DECAY), Euclidean(2)

    @pymanopt.function.pytorch(manifold)
    def cost(p):
        return ((p[0] * torch.exp(-p[1] * times) - values) ** 2).mean()

    for start in [1e-14, -0.3], [DECAY[0], 1000], [1, 0]:
        result = run(pymanopt.Problem(manifold, cost), np.array(start, float), max_iterations=100)
        assert not result.converged or result.point == pytest.approx(BEST_FIT, rel=1e-6)
    assert result.converged


def curve_fit(plain, model, times, truth):
    values = model(times, *truth)
    values = values + 0.01 * values.max() * np.random.default_rng(0).standard_normal(len(times))
    least = least_squares(lambda p: model(times, *p) - values, truth, xtol=1e-15).fun
    problem = plain(Euclidean(len(truth)), lambda p: anp.mean((model(times, *p) - values) ** 2))
    return problem, np.mean(least**2)


LOST_TERMS = {
    "a constant beside huge terms": (
        lambda t, a, b, c: (a + b * t) / (1 + c * t**2),
        [5, 12, 0.01],
        [5, 1e22, 5.6e19],
    ),
    "a sine of almost nothing": (
        lambda t, a, b, c: a * anp.exp(-b * t) * anp.sin(c * t),
        [2, 0.1, 0.1],
        [1e11, 0.15, 3e-12],
    ),
    "a line as the limit of a curve": (
        lambda t, a, b, c: c + a * anp.exp(-b * t),
        [70, 0.07, 293],
        [-4e5, -2.4e-6, 4e5 + 340],
    ),
    "huge terms that cancel": (
        lambda t, a, b, c, d: a * anp.exp(-b * t) + c * anp.exp(-d * t),
        [12, 0.1, -12, 1.5],
        [0.5, -1, -0.5, -1],
    ),
}


@pytest.mark.parametrize("name", LOST_TERMS)
@pytest.mark.parametrize("seed", range(2))
def test_a_valley_that_is_level_only_to_rounding(plain, name, seed):
    model, truth, start = LOST_TERMS[name]
    problem, least = curve_fit(plain, model, np.linspace(0, 50, 30), truth)
    result = run(problem, np.array(start), seed=seed, max_iterations=300)
    assert not result.converged or result.cost == pytest.approx(least)


def test_a_cost_that_refuses_points_far_from_its_valley(plain):
    def cost(x):
        if not 1e-6 < np.abs(x).min() <= np.abs(x).max() < 1e6:
            raise ValueError("Out of range.")
        return (x[0] * x[1] - 2) ** 2

    problem = plain(Euclidean(2), cost, euclidean_gradient=lambda x: 2 * (x.prod() - 2) * x[::-1])
    result = run(problem, np.array([1.0, 3]))
    assert result.converged
    assert result.point.prod() == pytest.approx(2)


@pytest.mark.parametrize("seed", [0, 1, 2, 23])
def test_a_growth_curve_that_has_become_a_step_is_no_minimum(plain, seed):
    times = np.linspace(1, 100, 60)

    def curve(p):
        return p[0] / (1 + anp.exp(-p[1] * (times - p[2])))

    seen = curve([100, 0.1, 40]) + np.random.default_rng(1).standard_normal(60)
    best = least_squares(lambda p: curve(p) - seen, [100, 0.1, 40], xtol=1e-15).x
    result = run(plain(Euclidean(3), lambda p: anp.mean((curve(p) - seen) ** 2)), seed=seed)
    assert not result.converged or result.point == pytest.approx(best)


def powell(x):
    squares = (x[0] + 10 * x[1]) ** 2 + 5 * (x[2] - x[3]) ** 2
    return squares + (x[1] - 2 * x[2]) ** 4 + 10 * (x[0] - x[3]) ** 4


@pytest.mark.parametrize(
    "cost",
    [lambda x: anp.sum(x**4), lambda x: anp.sum(x[:2] ** 2) + anp.sum(x[2:] ** 4), powell],
    ids=["quartic", "half quartic", "Powell"],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_minimum_of_higher_order_at_the_origin(plain, cost, seed):
    result = run(plain(Euclidean(4), cost), seed=seed)
    assert result.converged
    assert result.point == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_start_without_a_value_is_drawn_again(plain, seed):
    result = run(plain(Euclidean(2), lambda x: anp.sum(x - anp.log(x))), seed=seed)
    assert result.point == pytest.approx(1)


def test_a_cost_of_the_orientation_is_no_function_of_the_subspace(plain):
    problem = plain(Grassmann(5, 2), lambda x: anp.linalg.det(x[:2]))
    assert {run(problem, seed=seed).stop_reason for seed in SEEDS} == {StopReason.DEPENDS_ON_BASIS}


@pytest.mark.filterwarnings("ignore:Not converged")
@pytest.mark.parametrize("sign", [1, -1], ids=["least", "leading"])
@pytest.mark.parametrize(
    ("dtype", "scale"), [("float64", 1e8), ("float64", 1e9), ("float32", 1e5), ("float32", 1e6)]
)
def test_one_huge_feature_does_not_make_the_others_flat(rng, sign, dtype, scale):
    """As a Unix time does, beside features whose variances are lost in its rounding."""
    rows = (rng.standard_normal((300, 8)) * np.r_[scale, 1:8]).astype(dtype)
    axes = np.linalg.svd(rows.astype(float), full_matrices=False)[2][::-sign][:2].T
    problem = StochasticProblem(
        Grassmann(8, 2),
        lambda x, batch: sign * ((batch @ x.astype(dtype)) ** 2).mean(),
        rows,
        euclidean_gradient=lambda x, b: sign * b.T @ (b @ x.astype(dtype)) / len(b),
    )
    for seed in range(3):
        result = solve(problem, seed=seed, verbosity=0, callback=lambda p: p.iteration > 500)
        error = np.linalg.norm(result.point - axes @ (axes.T @ result.point))
        assert error < 1e-2 or not result.converged


def test_the_leading_components_beside_a_huge_feature_are_found(rng):
    rows = rng.standard_normal((300, 8)) * np.r_[1e9, 1:8]
    axes = np.linalg.svd(rows, full_matrices=False)[2][:2].T
    problem = StochasticProblem(Grassmann(8, 2), lambda x, b: -anp.mean((b @ x) ** 2), rows)
    point = LBFGS(seed=0, verbosity=0).run(problem).point
    assert np.linalg.norm(point - axes @ (axes.T @ point)) < 1e-6


@pytest.mark.parametrize("start", [[0, 0], [0, 1], [1e-7, 0]])
def test_peanos_saddle_at_the_origin_is_left(plain, start):
    """Along y = 1.5 x² the cost is x⁶ - x⁴ / 4, whose least value is -1 / 432."""
    problem = plain(Euclidean(2), lambda p: (p[1] - p[0] ** 2) * (p[1] - 2 * p[0] ** 2) + p[0] ** 6)
    for seed in SEEDS:
        assert run(problem, np.array(start, float), seed=seed).cost == pytest.approx(-1 / 432)


def test_steps_far_under_the_tolerance_do_not_go_on_for_their_gains():
    with pytest.warns(UserWarning, match="flat"):
        result = solve(
            Euclidean(2), lambda x: (x[0] - 1) ** 2 + (x[1] - 5) ** 8, seed=0, max_iterations=500
        )
    assert result.point == pytest.approx([1, 5], rel=1e-5)


@pytest.mark.filterwarnings("ignore:Not converged")
@pytest.mark.parametrize(("constant", "converges"), [(1, True), (1e6, True), (1e9, False)])
def test_finite_differences_claim_no_digits_that_a_constant_hides(constant, converges):
    answer = np.array([1.0, 2, 3])
    for seed in SEEDS:
        result = solve(
            Euclidean(3),
            lambda x: constant + np.sum((x - answer) ** 2),
            backend=pymanopt.function.numpy,
            seed=seed,
        )
        error = np.linalg.norm(result.point - answer) / np.linalg.norm(answer)
        assert result.converged == converges
        assert error <= max(result.distance, 1e-8)
