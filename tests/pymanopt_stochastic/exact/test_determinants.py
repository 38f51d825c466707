"""Square orthogonal matrices reach the better determinant, unless a start is given."""

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt.manifolds import Euclidean, Product, SpecialOrthogonalGroup, Stiefel
from scipy.linalg import orthogonal_procrustes

from pymanopt_stochastic import StochasticProblem, solve

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SEEDS = range(4)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (5, 5), (12, 3, 3)], ids=str)
@pytest.mark.parametrize("seed", SEEDS)
def test_procrustes(plain, shape, seed):
    *stack, size, _ = shape
    source, target = np.random.default_rng(seed).standard_normal((2, *stack, 9, size))
    problem = plain(
        Stiefel(size, size, k=[*stack, 1][0]), lambda x: anp.sum((source @ x - target) ** 2)
    )
    left, _, right = np.linalg.svd(source.swapaxes(-1, -2) @ target)
    assert solve(problem, seed=seed, verbosity=0).point == pytest.approx(left @ right, abs=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_procrustes_on_rows_with_a_shift(rng, seed):
    source = rng.standard_normal((3000, 3))
    target = source * [1, -1, 1] + 5 + rng.standard_normal((3000, 3))
    problem = StochasticProblem(
        Product([Stiefel(3, 3), Euclidean(3)]),
        lambda x, shift, batch: anp.mean((batch[0] @ x + shift - batch[1]) ** 2),
        (source, target),
    )
    expected = orthogonal_procrustes(source - source.mean(0), target - target.mean(0))[0]
    result = solve(problem, initial_point=[None, np.zeros(3)], seed=seed, verbosity=0)
    assert result.point[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mirror_image_that_is_a_saddle(plain, seed):
    problem = plain(Stiefel(3, 3), lambda x: anp.sum(np.diag([1, -3, -2]) * x))
    assert solve(problem, seed=seed, verbosity=0).cost == pytest.approx(-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_factors_whose_determinants_matter_together(plain, rng, seed):
    matrix, weights = rng.standard_normal((4, 4)), np.array([4, 3, 2, 1])
    problem = plain(Product([Stiefel(4, 4)] * 2), lambda u, v: -anp.sum(weights * u * (matrix @ v)))
    expected = -weights @ np.linalg.svd(matrix, compute_uv=False)
    assert solve(problem, seed=seed, verbosity=0).cost == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_stack_that_is_synchronised(plain, orthonormal, seed):
    truth = np.vstack([orthonormal(3, 3) for _ in range(12)])

    def cost(x):
        return anp.sum((anp.reshape(x, (-1, 3)) @ anp.reshape(x, (-1, 3)).T - truth @ truth.T) ** 2)

    assert solve(plain(Stiefel(3, 3, k=12), cost), seed=seed, verbosity=0).cost < 1e-12


@pytest.mark.parametrize("manifold", [Stiefel(3, 3), SpecialOrthogonalGroup(3)], ids=str)
def test_a_given_start_and_a_rotation_keep_their_determinant(plain, manifold):
    problem = plain(manifold, lambda x: anp.sum(np.diag([1, -3, -2]) * x))
    start = np.eye(3) if isinstance(manifold, Stiefel) else None
    assert solve(problem, initial_point=start, seed=0, verbosity=0).cost == pytest.approx(-4)


def test_a_cost_that_ignores_the_determinant_pays_nothing_for_it(plain, orthonormal):
    weights = np.outer(np.arange(5), np.arange(5))
    problem = plain(Stiefel(5, 5), lambda x: anp.sum(weights * x**2))
    seen = []
    result = solve(problem, seed=0, verbosity=0, callback=lambda p: seen.append(p.point))
    again = solve(problem, initial_point=seen[0], seed=0, verbosity=0)
    assert result.cost_evaluations < 1.4 * again.cost_evaluations


def test_a_cost_with_a_value_for_one_determinant_only(plain):
    class Rotations(Stiefel):
        def random_point(self):
            return np.array([[0.6, -0.8], [0.8, 0.6]])

    problem = plain(Rotations(2, 2), lambda x: anp.log(anp.linalg.det(x)) - anp.trace(x))
    assert solve(problem, seed=0, verbosity=0).point == pytest.approx(np.eye(2), abs=1e-7)
