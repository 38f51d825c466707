"""Each kind of term against an independent answer: a closed form, a peer or a dual bound."""

import tracemalloc
from itertools import product

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import (
    ComplexEuclidean,
    Euclidean,
    Grassmann,
    Product,
    Sphere,
    Stiefel,
)
from scipy import sparse
from scipy.linalg import block_diag, orth, subspace_angles
from scipy.optimize import linprog, minimize, minimize_scalar
from sklearn.linear_model import Lasso, MultiTaskLasso

from pymanopt_stochastic import (
    L1,
    Constraint,
    GroupL1,
    Max,
    ProjectionProblem,
    StopReason,
    diagnose,
    solve,
)
from pymanopt_stochastic._geometry.families import family_of
from pymanopt_stochastic._geometry.trees import leaves

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def solved(*arguments, **options):
    result = solve(*arguments, **{"seed": 0, "verbosity": 0, **options})
    assert result.converged
    return result


def unsolved(*arguments, **options):
    with pytest.warns(UserWarning, match="Not converged"):
        return solve(*arguments, **{"seed": 0, "verbosity": 0, **options})


@pytest.fixture
def covariance(rng):
    return np.cov(rng.standard_normal((12, 30)) * np.linspace(2, 0.5, 12)[:, None])


def squares(weights, batch):
    return anp.sum((batch[0] @ weights - batch[1]) ** 2) / (2 * len(batch[0]))


@pytest.mark.parametrize("count", [50, 6000])
def test_the_lasso_has_scikit_learns_zeros(rng, count):
    inputs = rng.standard_normal((count, 12))
    outputs = inputs[:, :3] @ [3, -2, 1] + rng.standard_normal(count)
    expected = Lasso(0.3, fit_intercept=False, tol=1e-14).fit(inputs, outputs).coef_
    result = solved(Euclidean(12), squares, data=(inputs, outputs), penalty=L1(0.3))
    assert result.point == pytest.approx(expected, abs=1e-7)
    assert list(result.point == 0) == list(expected == 0)
    penalised = squares(expected, (inputs, outputs)) + 0.3 * abs(expected).sum()
    assert result.cost == pytest.approx(penalised, rel=1e-12)


def test_whole_rows_drop_out_as_in_the_multi_task_lasso(rng):
    inputs = rng.standard_normal((60, 8))
    outputs = inputs[:, :2] @ rng.standard_normal((2, 3)) + rng.standard_normal((60, 3))
    expected = MultiTaskLasso(0.4, fit_intercept=False, tol=1e-14).fit(inputs, outputs).coef_.T
    point = solved(Euclidean(8, 3), squares, data=(inputs, outputs), penalty=GroupL1(0.4)).point
    assert point == pytest.approx(expected, abs=1e-7)
    assert 0 < (point == 0).sum() == (expected == 0).sum()


def test_complex_entries_shrink_by_their_moduli_and_each_has_its_weight():
    goal, weights = np.array([3 + 4j, 0.3 - 0.4j, 1j]), np.array([1, 1, 0])
    result = solved(
        ComplexEuclidean(3), lambda z: anp.sum(anp.abs(z - goal) ** 2) / 2, penalty=L1(weights)
    )
    assert result.point == pytest.approx([2.4 + 3.2j, 0, 1j], abs=1e-7)
    assert result.point[1] == 0


def test_a_weight_so_large_that_the_answer_is_the_origin():
    result = solved(Euclidean(4), lambda x: anp.sum((x - 1) ** 2), penalty=L1(5))
    assert not result.point.any()


def test_least_absolute_deviations_against_a_linear_program(rng):
    inputs, outputs, one = rng.standard_normal((40, 3)), rng.standard_t(2, 40), np.eye(40)
    bounds = [(None, None)] * 3 + [(0, None)] * 80
    costs = np.r_[np.zeros(3), np.ones(80)]
    expected = linprog(costs, A_eq=np.c_[inputs, one, -one], b_eq=outputs, bounds=bounds).x[:3]
    result = solved(Euclidean(3), lambda w: 0.0, penalty=L1(1, lambda w: inputs @ w - outputs))
    assert result.point == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("decades", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_a_linear_program_with_columns_in_any_units(decades, seed):
    rng, units = np.random.default_rng(seed), np.logspace(-decades, decades, 8)
    rows = rng.standard_normal((30, 8))
    upper, costs = rows @ rng.standard_normal(8) + rng.random(30), -rows.T @ rng.random(30)
    expected = linprog(costs, rows, upper, bounds=(None, None)).x
    bounds = Constraint(lambda x: rows @ (units * x), upper=upper)
    result = solved(Euclidean(8), lambda x: costs @ (units * x), constraints=bounds)
    assert result.point * units == pytest.approx(expected, abs=1e-6)


def kinetic_energy(size):
    one = np.eye(size)
    return (2 * one - np.roll(one, 1, 0) - np.roll(one, -1, 0)) * (size / 50) ** 2 / 2


@pytest.mark.parametrize(("size", "least"), [(64, 1.42392), (128, 1.88468)])
def test_compressed_modes_reach_the_least_known_cost(size, least):
    kinetic = kinetic_energy(size)
    result = solved(
        Stiefel(size, 4),
        lambda x: np.vdot(x, kinetic @ x),
        euclidean_gradient=lambda x: 2 * kinetic @ x,
        penalty=L1(0.1),
        n_init=3,
    )
    assert result.cost == pytest.approx(least, abs=5e-6)
    assert (result.point == 0).mean() > 0.4
    assert result.point.T @ result.point == pytest.approx(np.eye(4), abs=1e-7)


def test_modes_whose_tails_barely_touch_converge():
    """Each is then the one mode that is best alone, but for its place between two grid points."""
    kinetic = sparse.csr_array(kinetic_energy(200))

    def modes(count):
        cost, gradient = lambda x: np.vdot(x, kinetic @ x), lambda x: 2 * (kinetic @ x)
        return solved(Stiefel(200, count), cost, euclidean_gradient=gradient, penalty=L1(0.3))

    assert modes(8).cost == pytest.approx(8 * modes(1).cost, rel=1e-3)


def test_held_entries_are_scaled_by_the_inverse_hessian_on_the_tangent_space(rng, orthonormal):
    point, scales = orthonormal(7, 3), rng.choice([1, 1e-3], (7, 3))
    manifold, vector = Stiefel(7, 3), rng.standard_normal((7, 3))
    units = [manifold.projection(point, unit).ravel() for unit in np.eye(21).reshape(21, 7, 3)]
    basis = orth(np.transpose(units))
    expected = basis @ np.linalg.solve(basis.T / scales.ravel() @ basis, basis.T @ vector.ravel())
    assert family_of(manifold).scaling(point, scales)(vector).ravel() == pytest.approx(expected)


def test_sparse_pca_has_a_subgradient_of_zero(covariance):
    """A linear program finds the symmetric multiplier of XᵀX = I, and signs for the zeros."""
    point = solved(Stiefel(12, 2), lambda x: -anp.sum(x * (covariance @ x)), penalty=L1(0.8)).point
    normals = [point @ [[a, b], [b, c]] for a, b, c in np.eye(3)]
    basis, is_zero = np.stack([normal.ravel() for normal in normals], 1), point.ravel() == 0
    force = (2 * covariance @ point - 0.8 * np.sign(point)).ravel()
    fitted = np.linalg.lstsq(basis[~is_zero], force[~is_zero], rcond=None)[0]
    assert is_zero.sum() >= 6
    assert abs(force - basis @ fitted)[~is_zero].max() < 1e-6
    assert abs(force - basis @ fitted)[is_zero].max() <= 0.8


def test_fair_pca_of_two_groups_meets_its_dual_bound(rng):
    groups = np.stack([np.cov(rng.standard_normal((8, 20))) for _ in range(2)])

    def most_variance(share):
        return np.linalg.eigvalsh(share * groups[0] + (1 - share) * groups[1])[-2:].sum()

    bound = minimize_scalar(most_variance, bounds=(0, 1), options={"xatol": 1e-10}).fun
    losses = Max(lambda x: -anp.sum(x * (groups @ x), axis=(1, 2)))
    for manifold in Stiefel(8, 2), Grassmann(8, 2):
        result = solved(manifold, lambda x: 0.0, penalty=losses)
        assert result.cost == pytest.approx(-bound, abs=1e-7)


def test_rows_drop_out_although_turning_the_columns_turns_the_multipliers(covariance):
    on_span, on_basis = (
        solved(kind(12, 3), lambda x: -anp.sum(x * (covariance @ x)), penalty=GroupL1(1.0))
        for kind in (Grassmann, Stiefel)
    )
    assert subspace_angles(on_span.point, on_basis.point).max() < 1e-7
    assert 0 < (on_basis.point == 0).sum() == (on_span.point == 0).sum()


@pytest.fixture
def mixed(covariance):
    """A cost on a sphere, a nonlinear inequality, an equality, and SLSQP's answer."""

    def cost(x):
        return -x @ covariance @ x

    def heavy(x):
        return anp.sum(x[:3] ** 2)

    def balance(x):
        return anp.array([x[3] - x[4], x[5] + x[6] ** 2])

    start = np.ones(12) / np.sqrt(12)
    peers = [
        {"type": "eq", "fun": lambda x: np.r_[x @ x - 1, balance(x) - [0, 0.2]]},
        {"type": "ineq", "fun": lambda x: 0.3 - heavy(x)},
    ]
    options = {"method": "SLSQP", "constraints": peers, "tol": 1e-15}
    return cost, heavy, balance, minimize(cost, start, **options).x


def test_constraints_and_their_multipliers_against_slsqp(mixed):
    import autograd

    cost, heavy, balance, expected = mixed
    constraints = [
        Constraint(heavy, upper=0.3),
        Constraint(balance, lower=[0, 0.2], upper=[0, 0.2]),
    ]
    result = solved(
        Sphere(12),
        cost,
        constraints=constraints,
        initial_point=expected.round(2) / np.linalg.norm(expected.round(2)),
    )
    assert result.point == pytest.approx(expected, abs=1e-6)
    assert result.violation < 1e-8
    first, second = result.multipliers
    assert first > 0
    slope = autograd.grad(lambda x: cost(x) + first * heavy(x) + second @ balance(x))(result.point)
    assert Sphere(12).projection(result.point, slope) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("of_cost", "of_first", "of_rows"), [(1e12, 1, 1), (1e-9, 1e7, 1), (1, 1, [1e-6, 1e5])], ids=str
)
def test_nothing_depends_on_units(mixed, of_cost, of_first, of_rows):
    cost, heavy, balance, expected = mixed
    goal = np.multiply([0, 0.2], of_rows)
    constraints = [
        Constraint(lambda x: of_first * heavy(x), upper=0.3 * of_first),
        Constraint(lambda x: balance(x) * np.array(of_rows), lower=goal, upper=goal),
    ]
    start = expected.round(1) / np.linalg.norm(expected.round(1))
    result = solved(
        Sphere(12), lambda x: of_cost * cost(x), constraints=constraints, initial_point=start
    )
    assert result.point == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("size", [1e-6, 1, 1e7])
def test_an_answer_of_any_size(size):
    goal = size * np.array([3.0, -1, 0.2])
    result = solved(
        Euclidean(3),
        lambda x: anp.sum((x - goal) ** 2) / 2,
        penalty=L1(size / 2),
        constraints=Constraint(upper=2 * size),
    )
    assert list(result.point[::2]) == [2 * size, 0]
    assert result.point[1] == pytest.approx(-size / 2, rel=1e-7)
    assert result.multipliers[0] == pytest.approx([size / 2, 0, 0], rel=1e-6)


@pytest.mark.parametrize(
    "cost",
    [
        lambda x: -anp.sum(x),
        lambda x: -anp.sum(x**2),
        lambda x: -anp.sum(x**4),
        lambda x: -anp.sum(anp.exp(x / 6)),
    ],
)
def test_a_cost_that_only_its_bounds_keep_from_falling_for_ever(cost):
    result = solved(Euclidean(3), cost, constraints=Constraint(lower=0.5, upper=30))
    assert list(result.point) == [30, 30, 30]


def test_every_manifold_takes_every_term_at_once(any_manifold, embed):
    """The goal breaks the bound, and the penalties are least at the goal."""
    np.random.seed(2)
    start, other = any_manifold.random_point(), any_manifold.random_point()
    goal, away = (embed(any_manifold, *leaves(point)) for point in (start, other))

    def misses(*parts):
        return embed(any_manifold, *parts) - goal

    def progress(*parts):
        return anp.sum(anp.real(misses(*parts) * np.conj(away - goal)))

    def cost(*parts):
        return anp.sum(anp.real(misses(*parts) * anp.conj(misses(*parts))))

    least = 0.05 * np.vdot(away - goal, away - goal).real
    penalty = [L1(0.01, misses), GroupL1(0.01, misses), Max(lambda *x: anp.real(misses(*x)) / 100)]
    bound = Constraint(progress, lower=least)
    result = solved(any_manifold, cost, penalty=penalty, constraints=bound, initial_point=start)
    end = list(leaves(result.point))
    assert progress(*end) == pytest.approx(least, rel=1e-6)
    assert result.multipliers[0] < 0
    added = abs(misses(*end)).sum() + np.linalg.norm(misses(*end)) + misses(*end).real.max()
    assert result.cost == pytest.approx(cost(*end) + added / 100)


def test_one_factor_of_a_product(rng):
    matrix = np.outer([3, 0, 4, 0.1], [1, 2, 2])
    result = solved(
        Product([Sphere(4), Euclidean(3)]),
        lambda u, v: anp.sum((anp.outer(u, v) - matrix) ** 2),
        constraints=Constraint(lambda u, v: u[1:], lower=0, upper=[1, 1, 0]),
    )
    assert result.point[0] == pytest.approx([0.6, 0, 0.8, 0], abs=1e-7)


def test_a_projection_problem(rng):
    rows = rng.standard_normal((300, 6)) * [3, 2, 1, 1, 1, 1]
    problem = ProjectionProblem(Stiefel(6, 1), lambda y: -anp.mean(y**2), rows)
    assert abs(solved(problem, penalty=L1(2)).point.ravel()) == pytest.approx(np.eye(6)[0])


def test_both_determinants_are_tried(rng, orthonormal):
    goal = orthonormal(3, 3)
    for seed in range(4):
        misses = L1(0.2, lambda x: x - goal)
        point = solved(Stiefel(3, 3), lambda x: anp.sum((x - goal) ** 2), penalty=misses, seed=seed)
        assert point.point == pytest.approx(goal, abs=1e-7)


def test_a_weight_of_zero_gives_the_smooth_answer(covariance):
    smooth, idle = (
        solved(Grassmann(12, 2), lambda x: -anp.sum(x * (covariance @ x)), **terms)
        for terms in ({}, {"penalty": [L1(0), GroupL1(0)]})
    )
    assert (idle.point == smooth.point).all()


@pytest.mark.parametrize("bounds", [{}, {"upper": None}, {"lower": [None, -np.inf]}], ids=str)
def test_a_constraint_without_a_finite_bound_is_refused(bounds):
    with pytest.raises(ValueError, match="no finite bound.*lower=0"):
        Constraint(lambda x: x[:2], **bounds)


def test_none_leaves_a_side_of_a_constraint_open():
    bounds = Constraint(lower=[0, None], upper=None)
    result = solved(Euclidean(2), lambda x: anp.sum((x + 1) ** 2), constraints=bounds)
    assert result.point == pytest.approx([0, -1])
    with pytest.raises(ValueError, match="weight must be a real number"):
        L1([1, None])


@pytest.mark.parametrize("of", [lambda x: x >= 0, lambda x: x[0] >= 0, lambda x: bool(x[0] >= 0)])
def test_a_constraint_written_as_a_comparison_is_told_how(of):
    with pytest.raises(ValueError, match="True or False.*lower=1"):
        solved(Sphere(3), lambda x: x[0], constraints=Constraint(of, lower=1))


@pytest.mark.parametrize("library", ["numpy", "pytorch", "jax"])
def test_every_backend(covariance, library):
    put = np.asarray
    if library != "numpy":
        module = pytest.importorskip("torch" if library == "pytorch" else "jax.numpy")
        put = module.asarray

    def run(put, backend):
        matrix, tilt = put(covariance), put(np.arange(12.0))
        return solved(
            Sphere(12),
            lambda x: -x @ matrix @ x,
            backend=backend,
            penalty=[L1(0.5), Max(lambda x: x * tilt / 20)],
            constraints=[Constraint(lambda x: (x * x) @ tilt, lower=3), Constraint(lower=0)],
            initial_point=np.ones(12) / np.sqrt(12),
        )

    found = run(put, getattr(pymanopt.function, library))
    expected = run(np.asarray, pymanopt.function.autograd)
    assert found.point == pytest.approx(expected.point, abs=1e-6)
    assert found.multipliers[0] == pytest.approx(expected.multipliers[0], rel=1e-4)


def test_single_precision_in_pytorch(rng):
    torch = pytest.importorskip("torch")
    inputs, outputs = rng.standard_normal((80, 5)), rng.standard_normal(80)
    expected = Lasso(0.1, fit_intercept=False, tol=1e-12).fit(inputs, outputs).coef_
    one = torch.eye(5)
    result = solved(
        Euclidean(5),
        lambda w, batch: (batch[0] @ w - batch[1]).square().mean() / 2,
        data=(torch.asarray(inputs).float(), torch.asarray(outputs).float()),
        backend=pymanopt.function.pytorch,
        penalty=L1(0.1, lambda w: one @ w),
    )
    assert result.point == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "constraints",
    [
        Constraint(lower=0.6),
        [Constraint(lambda x: x[0], lower=0.2), Constraint(lambda x: x[0], upper=0.1999)],
        Constraint(lambda x: x[0] ** 2, upper=-1e-3),
    ],
)
def test_constraints_that_no_point_meets(constraints):
    result = unsolved(Sphere(4), lambda x: x[1], constraints=constraints)
    assert result.stop_reason is StopReason.INFEASIBLE
    assert result.violation > 1e-5


def test_a_start_at_which_the_breach_has_no_slope():
    circle = Constraint(lambda x: x @ x, lower=1, upper=1)
    result = solved(
        Euclidean(2), lambda x: x @ (x * [1, 2]), constraints=circle, initial_point=[0, 0]
    )
    assert abs(result.point) == pytest.approx([1, 0], abs=1e-7)


def test_a_saddle_that_meets_every_first_order_condition_is_left(plain):
    """Only along the bound does the cost curve down."""
    problem = plain(Sphere(3), lambda x: x @ (x * [0, 1, 2]))
    bound, saddle = Constraint(lambda x: x[0] ** 2, upper=0.25), np.array([0.5, 0, 0.75**0.5])
    assert diagnose(problem, saddle, constraints=bound).distance == np.inf
    result = solved(problem, constraints=bound, initial_point=saddle)
    assert abs(result.point) == pytest.approx([0.5, 0.75**0.5, 0], abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("pair", [False, True], ids=["along an edge", "between two"])
def test_a_narrow_way_down_from_a_corner_of_many_bounds_is_found(pair, seed):
    """From nearly every direction, the cost falls back into the corner."""
    matrix = np.full((40, 40), 3.0)
    matrix[:2, :2] = [[1, -1.15], [-1.15, 1]] if pair else [[-0.3, 3], [3, 3]]
    options = {"constraints": Constraint(lower=0, upper=1), "initial_point": np.zeros(40)}
    result = solved(Euclidean(40), lambda x: x @ matrix @ x, seed=seed, **options)
    assert result.cost == pytest.approx(-0.3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("term", [{"penalty": L1(1)}, {"constraints": Constraint(lower=0)}])
def test_a_minimum_of_zero_at_the_origin_is_confirmed(term, seed):
    assert not solved(Euclidean(3), lambda x: x @ x, seed=seed, **term).point.any()


@pytest.mark.parametrize("upper", [np.inf, 0.5])
def test_a_random_start_is_within_the_bounds_where_the_cost_has_a_value(upper):
    bounds = [Constraint(lower=0, upper=upper), Constraint(lambda x: x.sum(), upper=1)]
    result = solved(Euclidean(10), lambda x: -anp.sum(anp.sqrt(x)), constraints=bounds)
    assert result.point == pytest.approx(np.full(10, 0.1))


@pytest.mark.parametrize("least", [-0.05, 0.05])
@pytest.mark.parametrize("seed", range(5))
def test_bounds_with_multipliers_of_zero_are_left_just_if_the_cost_falls_within_them(least, seed):
    """Its least curvature within the orthant is an eigenvalue of some principal submatrix."""
    square = np.random.default_rng(seed).standard_normal((5, 5))
    square, values = square + square.T, []
    for chosen in np.array(list(product([False, True], repeat=5))[1:]):
        eigenvalues, vectors = np.linalg.eigh(square[chosen][:, chosen])
        values += [eigenvalues[0]] * (len(set(np.sign(vectors[:, 0]))) == 1)
    matrix = block_diag(0, square + (least - min(values)) * np.eye(5))
    options = {"constraints": Constraint(lower=0), "initial_point": np.eye(6)[0], "seed": seed}
    result = solved(Sphere(6), lambda x: x @ matrix @ x, **options)
    assert result.cost == pytest.approx(min(least, 0), abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_program_is_followed_along_a_nearly_level_edge(seed):
    rows = np.random.default_rng(2).standard_normal((30, 6))
    expected = linprog(rows[0], rows, np.ones(30), bounds=(None, None)).x
    bounds = Constraint(lambda x: rows @ x, upper=1)
    result = solved(Euclidean(6), lambda x: rows[0] @ x, constraints=bounds, seed=seed)
    assert result.point == pytest.approx(expected, abs=1e-7)


def test_diagnose_takes_the_multipliers_of_the_points_own_basis(plain, covariance):
    problem = plain(Stiefel(12, 2), lambda x: -anp.sum(x * (covariance @ x)))
    point = solved(problem, penalty=GroupL1(0.8)).point
    assert diagnose(problem, point, penalty=GroupL1(0.8)).gradient_norm < 1e-5


def test_diagnose_measures_the_distance_to_the_whole_problems_minimum(plain):
    goal = np.array([3.0, 0.5, -2])
    problem, answer = plain(Euclidean(3), lambda x: anp.sum((x - goal) ** 2) / 2), [1.5, 0, -1]
    terms = {"penalty": L1(1), "constraints": Constraint(upper=1.5)}
    assert diagnose(problem, answer, **terms).distance < 1e-8
    assert diagnose(problem, answer, **terms).gradient_norm < 1e-6
    found = diagnose(problem, np.add(answer, [0, 0.01, 0]), **terms)
    assert found.distance == pytest.approx(0.01 / np.linalg.norm(answer), rel=0.01)
    assert found.cost_gap == pytest.approx(0.01 * 0.5 + 0.01**2 / 2, rel=1e-4)
    found = diagnose(problem, np.add(answer, [0.02, 0, 0]), **terms)
    assert found.violation == pytest.approx(0.02)
    assert "violates a constraint by 2.0e-02" in str(found)


def test_faults_of_the_problem_are_still_named(covariance):
    def cost(x):
        return -anp.sum(x * (covariance @ x))

    result = unsolved(Grassmann(12, 2), cost, penalty=L1(0.1))
    assert result.stop_reason is StopReason.DEPENDS_ON_BASIS
    wrong = {"euclidean_gradient": lambda x: -covariance @ x, "max_iterations": 3000}
    result = unsolved(Sphere(12), cost, penalty=L1(0.1), **wrong)
    assert result.stop_reason is StopReason.WRONG_GRADIENT


def test_a_nonsmooth_cost_is_told_which_term_to_use():
    with pytest.warns(UserWarning, match=r"penalty=L1"):
        solve(
            Euclidean(2), lambda x: anp.sum((x - 0.1) ** 2 + anp.abs(x - 0.3)), seed=0, verbosity=0
        )


def peak_memory(run, *arguments, **options):
    tracemalloc.start()
    try:
        run(*arguments, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_grows_with_the_entries_and_not_with_their_square(rng):
    def peak(size):
        signal = np.repeat(rng.standard_normal(size // 100), 100) + rng.standard_normal(size) / 10
        options = {"penalty": L1(0.1, lambda x: x[1:] - x[:-1]), "max_iterations": 30}
        return peak_memory(
            unsolved, Euclidean(size), lambda x: anp.sum((x - signal) ** 2), **options
        )

    assert peak(50_000) < 11 * peak(5_000)


def test_memory_grows_with_the_rows_and_holds_no_jacobian(rng):
    """The Jacobian of these residuals would be as large as the inputs."""

    def peak(rows):
        inputs, outputs = rng.standard_normal((rows, 100)), rng.standard_normal(rows)
        terms = [L1(0.01), L1(1 / rows, lambda w: inputs @ w - outputs)]
        options = {"data": (inputs, outputs), "penalty": terms, "max_iterations": 10}
        most = peak_memory(unsolved, Euclidean(100), squares, **options)
        return most, inputs.nbytes

    (few, _), (many, jacobian) = peak(5_000), peak(50_000)
    assert many < min(11 * few, jacobian / 2)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: {"penalty": L1(-1)}, "weight must be finite, and 0 or more, not -1"),
        (lambda: {"penalty": GroupL1(np.nan)}, "weight must be finite"),
        (lambda: {"penalty": L1(lambda x: x)}, "weight must be a real number"),
        (lambda: {"penalty": L1(np.ones(5))}, r"weight has shape \(5,\).*\(4, 2\)"),
        (lambda: {"penalty": GroupL1(1, anp.sum)}, "needs an array"),
        (lambda: {"penalty": Max(lambda x, batch: x)}, "and no batch"),
        (lambda: {"penalty": Max(3)}, "`of` must be a plain function"),
        (lambda: {"penalty": Max(lambda x: x[:0])}, "must return some numbers"),
        (lambda: {"penalty": Max(lambda x: [x[0, 0], x[1, 1]])}, "one array, not a list"),
        (lambda: {"penalty": Max(lambda x: x * 1j)}, "compares real numbers"),
        (lambda: {"penalty": L1(1, lambda x: x * np.nan)}, "L1's `of` is NaN"),
        (lambda: {"penalty": L1(1, lambda x: np.linalg.svd(x)[1])}, "autograd.numpy"),
        (lambda: {"penalty": Constraint(lower=0)}, "a Constraint in constraints"),
        (lambda: {"constraints": L1(1)}, "must be a Constraint"),
        (lambda: {"constraints": Constraint(lower=1, upper=0)}, "No number lies between"),
        (lambda: {"constraints": Constraint(lower=np.nan)}, "No number lies between"),
        (lambda: {"constraints": Constraint(lambda x: x[0], upper=np.ones(3))}, "upper has shape"),
    ],
)
def test_bad_terms_are_refused_before_any_step(build, words):
    steps = []
    with pytest.raises(ValueError, match=words):
        solve(Stiefel(4, 2), lambda x: x[0, 0], callback=steps.append, **build())
    assert not steps


def test_the_point_of_a_product_is_no_one_array():
    with pytest.raises(ValueError, match="is several arrays"):
        solve(Product([Sphere(2), Sphere(2)]), lambda a, b: a @ b, penalty=L1(1))


@pytest.mark.parametrize("offset", [1e4, 1e6])
def test_a_small_disc_far_from_the_origin(offset):
    """As in map coordinates. The constraint's slope is far less there than a long step shows."""
    disc = Constraint(lambda x: anp.sum((x - offset) ** 2), upper=1)
    result = solved(Euclidean(2), lambda x: x[0], constraints=disc)
    assert result.point == pytest.approx([offset - 1, offset], rel=2e-8)


@pytest.mark.parametrize("size", [1e-4, 1e-6])
def test_a_simplex_far_smaller_than_the_start(size):
    simplex, goal = [Constraint(lower=0), Constraint(anp.sum, lower=size, upper=size)], [1, 0.5, -2]
    result = solved(Euclidean(3), lambda x: anp.sum((x / size - goal) ** 2), constraints=simplex)
    assert result.point / size == pytest.approx([0.75, 0.25, 0], abs=1e-7)


def test_points_packed_in_a_square_do_not_leave_it():
    first, second = np.triu_indices(4, 1)
    apart = Constraint(lambda x, t: anp.sum((x[first] - x[second]) ** 2, axis=1) - t, lower=0)
    constraints = [Constraint(lambda x, t: x, lower=0, upper=1), apart]
    manifold = Product([Euclidean(4, 2), Euclidean(1)])
    result = solved(manifold, lambda x, t: -t[0], constraints=constraints, n_init=3)
    assert result.cost == pytest.approx(-1)


@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_gradient_is_not_hidden_by_a_tie_at_the_threshold(seed):
    goal = np.array([3.0, 0.5, -2, 1])
    wrong = {"euclidean_gradient": lambda x: 2 * (x - goal), "penalty": L1(1), "seed": seed}
    result = unsolved(Euclidean(4), lambda x: np.sum((x - goal) ** 2) / 2, **wrong)
    assert result.stop_reason is StopReason.WRONG_GRADIENT


@pytest.mark.parametrize("seed", range(3))
def test_a_point_may_grow_from_the_origin_to_the_far_corner_of_a_box(seed):
    box = Constraint(lower=0, upper=1)
    result = solve(
        Euclidean(3),
        lambda x: -x[0] * x[1] * x[2],
        constraints=box,
        initial_point=np.zeros(3),
        seed=seed,
    )
    assert result.converged
    assert result.point.tolist() == [1, 1, 1]
