"""Complex factors, stacks, and manifolds of the user's own."""

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt import manifolds
from pymanopt.manifolds import Stiefel
from pymanopt.manifolds.manifold import Manifold
from pymanopt.optimizers import ConjugateGradient, TrustRegions
from scipy import sparse
from scipy.linalg import cholesky, eigh, subspace_angles, toeplitz
from scipy.optimize import nnls

from pymanopt_stochastic import (
    SVRG,
    Adam,
    AdaptiveSGD,
    ComplexStiefel,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
    diagnose,
    solve,
)
from pymanopt_stochastic._geometry.retractions import RETRACTIONS

QUIET = {"seed": 0, "verbosity": 0}


@pytest.fixture
def complex_normal(rng):
    return lambda *shape: rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def power(projected):
    return -anp.sum(anp.real(projected * anp.conj(projected))) / len(projected)


def degrees_from_axes(point, rows):
    axes = np.linalg.eigh(rows.conj().T @ rows)[1][:, -point.shape[1] :]
    return np.degrees(subspace_angles(point, axes).max())


@pytest.mark.parametrize("length", [0.5, 1e3])
def test_complex_retractions_follow_the_textbook(complex_normal, retraction, length):
    point = np.linalg.qr(complex_normal(6, 3))[0]
    vector = length * ComplexStiefel(6, 3).projection(point, complex_normal(6, 3))
    half = (vector - point @ (point.conj().T @ vector) / 2) @ point.conj().T
    turn, (basis, triangle) = half - half.conj().T, np.linalg.qr(point + vector)
    expected = {
        "cayley": np.linalg.solve(np.eye(6) - turn / 2, point + turn @ point / 2),
        "qr": basis * np.sign(triangle.diagonal().real),
        "polar": np.matmul(*np.linalg.svd(point + vector, full_matrices=False)[::2]),
    }
    assert np.abs(RETRACTIONS[retraction](point, vector) - expected[retraction]).max() < 1e-10


@pytest.mark.parametrize("kind", [AdaptiveSGD, StochasticGradientDescent, Adam, SVRG])
def test_every_optimizer_and_retraction_on_complex_stiefel(complex_normal, kind, retraction):
    rows = complex_normal(320, 6) * [4, 3, 1, 1, 1, 1]
    problem = StochasticProblem(ComplexStiefel(6, 2), lambda p, b: power(b @ p), rows)
    point = kind(retraction=retraction, max_iterations=150, **QUIET).run(problem).point
    assert np.allclose(point.conj().T @ point, np.eye(2), 0, 1e-12)
    assert degrees_from_axes(point, rows) < 2


@pytest.mark.parametrize("kind", [ConjugateGradient, TrustRegions])
def test_pymanopts_solvers_on_complex_stiefel(complex_normal, plain, kind):
    rows = complex_normal(50, 6) * [4, 3, 1, 1, 1, 1]
    np.random.seed(0)
    result = kind(verbosity=0).run(plain(ComplexStiefel(6, 2), lambda p: power(rows @ p)))
    assert degrees_from_axes(result.point, rows) < 1e-3


def test_the_hessian_on_complex_stiefel_is_the_gradients_derivative(complex_normal, plain):
    manifold, rows = ComplexStiefel(5, 2, k=2), complex_normal(9, 5)
    problem = plain(manifold, lambda p: power(np.array([1, 3]) * (rows @ p)))
    point = manifold.random_point()
    vector = manifold.random_tangent_vector(point)
    ahead, behind = (
        problem.riemannian_gradient(manifold.retraction(point, h * vector)) for h in (1e-5, -1e-5)
    )
    expected = manifold.projection(point, ahead - behind) / 2e-5
    assert np.allclose(problem.riemannian_hessian(point, vector), expected, atol=1e-5)


@pytest.mark.parametrize("kind", [ComplexStiefel, manifolds.ComplexGrassmann])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_complex_columns_of_very_different_weight(complex_normal, kind, form):
    rows = complex_normal(2000, 10) * np.r_[200, 20, 2, np.ones(7)]
    problem = ProjectionProblem(kind(10, 3), power, form(rows))
    assert degrees_from_axes(AdaptiveSGD(max_iterations=500, **QUIET).run(problem).point, rows) < 1


def test_a_unitary_from_states_of_very_different_scale(complex_normal):
    truth, states = np.linalg.qr(complex_normal(6, 6))[0], complex_normal(2000, 6)
    states /= np.arange(1, 7) ** 2
    problem = StochasticProblem(
        manifolds.UnitaryGroup(6), lambda u, b: -power(b[0] @ u - b[1]), (states, states @ truth)
    )
    assert np.abs(AdaptiveSGD(max_iterations=1000, **QUIET).run(problem).point - truth).max() < 0.01


def test_positive_coefficients_reach_the_noise_floor(rng):
    rows = rng.standard_normal((5000, 12)) @ cholesky(toeplitz(0.9 ** np.arange(12)))
    outputs = rows @ rng.permutation(np.geomspace(10, 0.01, 12)) + 0.05 * rng.standard_normal(5000)
    problem = StochasticProblem(
        manifolds.Positive(12, 1),
        lambda x, b: anp.mean((b[0] @ x[:, 0] - b[1]) ** 2),
        (rows, outputs),
    )
    assert AdaptiveSGD(**QUIET).run(problem).cost < 1.01 * nnls(rows, outputs)[1] ** 2 / 5000


def test_hyperbolic_points_of_very_different_weight_reach_the_noise_floor(rng):
    goals = np.array([[0.1, 0.2], [-0.6, 0.5], [0.9, -0.3], [0, -0.98]])
    rows, weights = goals + 0.01 * rng.standard_normal((2000, 4, 2)), np.geomspace(1, 1e-4, 4)
    problem = StochasticProblem(
        manifolds.PoincareBall(2, k=4), lambda x, b: anp.mean(weights[:, None] * (x - b) ** 2), rows
    )
    point = AdaptiveSGD(**QUIET).run(problem).point
    assert np.abs(point - rows.mean(axis=0)).max() < 0.01 / np.sqrt(2000)


@pytest.mark.parametrize("kind", [manifolds.SpecialOrthogonalGroup, manifolds.UnitaryGroup])
@pytest.mark.parametrize("name", ["qr", "polar"])
def test_a_stack_is_retracted_at_once_to_pymanopts_own_point(plain, rng, kind, name):
    manifold = kind(3, k=20, retraction=name)
    start, slopes = manifold.random_point(), rng.standard_normal((20, 3, 3))
    inner = start.conj().swapaxes(1, 2) @ slopes
    expected = manifold.retraction(start, -0.1 * (inner - inner.conj().swapaxes(1, 2)) / 2)
    own, ranks = manifold.retraction, set()
    manifold.retraction = lambda point, vector: ranks.add(point.ndim) or own(point, vector)
    problem = plain(
        manifold, lambda x: np.sum(slopes * x).real, euclidean_gradient=lambda x: slopes
    )
    descent = StochasticGradientDescent(0.1, max_iterations=1, **QUIET)
    assert np.allclose(descent.run(problem, initial_point=start).point, expected, 0, 1e-12)
    assert 3 not in ranks  # Pymanopt's own QR loops over a stack.


class GeneralizedStiefel(Stiefel):
    """`XᵀBX = I`."""

    def __init__(self, matrix, p):
        super().__init__(len(matrix), p)
        self.matrix = matrix

    def inner_product(self, point, a, b):
        return np.sum(a * (self.matrix @ b))

    def norm(self, point, vector):
        return np.sqrt(self.inner_product(point, vector, vector))

    def projection(self, point, vector):
        inner = point.T @ self.matrix @ vector
        return vector - point @ (inner + inner.T) / 2

    def euclidean_to_riemannian_gradient(self, point, gradient):
        return self.projection(point, np.linalg.solve(self.matrix, gradient))

    def retraction(self, point, vector):
        moved = point + vector
        return moved @ np.linalg.inv(np.linalg.cholesky(moved.T @ self.matrix @ moved)).T

    def random_point(self):
        return self.retraction(super().random_point(), 0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_subclass_with_its_own_geometry(rng, form):
    rows, matrix = rng.standard_normal((500, 6)), np.diag([0.1, 0.2, 1, 2, 3, 4])
    manifold = GeneralizedStiefel(matrix, 2)
    problem, answer = ProjectionProblem(manifold, power, form(rows)), eigh(rows.T @ rows, matrix)[1]
    for start in (None, manifold.random_point()):
        point = AdaptiveSGD(max_iterations=200, **QUIET).run(problem, initial_point=start).point
        assert np.allclose(point.T @ matrix @ point, np.eye(2))
        assert subspace_angles(point, answer[:, -2:]).max() < 0.02
    result = solve(problem, **QUIET)
    assert result.converged
    assert subspace_angles(result.point, answer[:, -2:]).max() < 1e-7
    with pytest.raises(ValueError, match="off the manifold"):
        diagnose(problem, np.eye(6, 2))
    with pytest.raises(ValueError, match="is for orthonormal matrices"):
        AdaptiveSGD(retraction="qr").run(problem)


class Circle(Manifold):
    """The least that Pymanopt asks for. Points and vectors are plain tuples."""

    def __init__(self):
        super().__init__("Circle", 1, point_layout=2)

    def inner_product(self, point, a, b):
        return float(a[0] @ b[0] + a[1] @ b[1])

    def norm(self, point, vector):
        return np.sqrt(self.inner_product(point, vector, vector))

    def projection(self, point, vector):
        along = self.inner_product(point, point, vector)
        return tuple(v - along * x for v, x in zip(vector, point, strict=True))

    euclidean_to_riemannian_gradient = projection

    def retraction(self, point, vector):
        moved = point[0] + vector[0], point[1] + vector[1]
        return tuple(part / np.hypot(*moved) for part in moved)

    def random_point(self):
        return self.retraction(np.random.standard_normal((2, 1)), (0, 0))

    def random_tangent_vector(self, point):
        return -point[1], point[0]

    def zero_vector(self, point):
        return np.zeros(1), np.zeros(1)


def test_a_manifold_whose_points_are_not_arrays(plain):
    result = solve(plain(Circle(), lambda x, y: anp.sum(3 * x + 4 * y)), **QUIET)
    assert result.converged
    assert np.ravel(result.point) == pytest.approx([-0.6, -0.8], abs=1e-7)


@pytest.mark.parametrize("manifold", [Stiefel(4, 1), manifolds.Euclidean(4, 1)], ids=str)
def test_complex_data_on_a_real_manifold_is_not_passed_over(complex_normal, manifold):
    rows = complex_normal(50, 4)
    with pytest.warns(UserWarning, match="data is complex.*best real point.*ComplexStiefel"):
        problem = StochasticProblem(manifold, lambda p, b: -power(b @ (p - 1)), rows)
    with pytest.raises(ValueError, match="initial_point is complex"):
        AdaptiveSGD().run(problem, initial_point=1j * np.eye(4, 1))


def test_a_complex_gradient_on_a_real_manifold_gives_the_best_real_point(complex_normal, plain):
    rows = complex_normal(50, 4)
    gram = rows.conj().T @ rows
    problem = plain(
        Stiefel(4, 1),
        lambda p: np.sum(np.abs(rows @ p) ** 2),
        euclidean_gradient=lambda p: 2 * gram @ p,
    )
    with pytest.warns(UserWarning, match="gradient is complex"):
        result = solve(problem, **QUIET)
    assert result.point.dtype == float
    assert result.cost == pytest.approx(np.linalg.eigvalsh(gram.real)[0])


def test_a_complex_cost_is_refused(plain):
    problem = plain(ComplexStiefel(4, 1), lambda p: p.sum(), euclidean_gradient=lambda p: 0 * p + 1)
    with pytest.raises(ValueError, match="cost must be real"):
        solve(problem, **QUIET)
