"""The dense and sparse steps against the textbook formulas."""

import tracemalloc

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import Euclidean, Product, Stiefel
from scipy import sparse

from pymanopt_stochastic import (
    CayleyStiefel,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
)
from pymanopt_stochastic._sparse.factored_point import FactoredPoint

WIDTH = 12
# Weighted columns make the cost change under P → PQ, so a wrong in-span term shows.
WEIGHTS = np.linspace(0.2, 2, WIDTH)


def loss(projected):
    return -anp.sum(WEIGHTS * projected**2) / len(projected)


def slope(projected):
    return -2 * WEIGHTS * projected / len(projected)


def descend(problem, rate, start=None, **options):
    optimizer = StochasticGradientDescent(rate, seed=0, verbosity=0, **options)
    return optimizer.run(problem, initial_point=start)


def orthonormality_error(point):
    return np.abs(point.swapaxes(-1, -2) @ point - np.eye(point.shape[-1])).max()


@pytest.fixture
def refactorisations(monkeypatch):
    """Whether each refactorisation was asked to be full."""
    calls, refactorise = [], FactoredPoint.refactorise

    def spy(self, fully=False):
        calls.append(fully)
        refactorise(self, fully=fully)

    monkeypatch.setattr(FactoredPoint, "refactorise", spy)
    return calls


@pytest.mark.parametrize("rows", [1, 4, 30])
@pytest.mark.parametrize("path", ["dense", "sparse", "sparse by autograd"])
def test_sixty_steps(documents, orthonormal, rng, retraction, textbook_step, path, rows):
    batches = [documents[rng.choice(120, rows)] for _ in range(60)]
    start = expected = orthonormal(70, WIDTH)
    for batch in batches:
        last, expected = expected, textbook_step(expected, batch.T @ slope(batch @ expected), 0.3)
    if path == "dense":
        data = [batch.toarray() for batch in batches]
        problem = StochasticProblem(Stiefel(70, WIDTH), lambda p, b: loss(b @ p), data)
    else:
        given = slope if path == "sparse" else None
        problem = ProjectionProblem(Stiefel(70, WIDTH), loss, batches, loss_gradient=given)

    result = descend(problem, 0.3, start, retraction=retraction, max_iterations=60)

    assert np.abs(result.point - expected).max() < 1e-9
    assert isinstance(result.state.iterate, FactoredPoint) == (path != "dense")
    gradient = problem.manifold.projection(last, batch.T @ slope(batch @ last))
    assert result.step_size == pytest.approx(0.3 * np.linalg.norm(gradient))


@pytest.mark.parametrize("sign", [1, -1], ids=["shrinking", "growing"])
@pytest.mark.parametrize("rows", [2, 30])
def test_refactorisations_leave_the_path_unchanged(
    documents, orthonormal, rng, retraction, textbook_step, refactorisations, sign, rows
):
    # A steady pull on one column makes R shrink along it. From the opposite pole, R first grows.
    documents = sparse.csr_array(sparse.hstack([np.ones((120, 1)), documents[:, 1:] / 5]))

    def pulled(projected):
        return -3 * sign * np.eye(WIDTH)[0] * np.ones_like(projected) / len(projected)

    batches = [documents[rng.choice(120, rows)] for _ in range(300)]
    start = expected = np.linalg.qr(np.eye(70, WIDTH) + orthonormal(70, WIDTH) / 1000)[0]
    start *= np.sign(start[0, 0])
    for batch in batches:
        expected = textbook_step(expected, batch.T @ pulled(batch @ expected), 0.05)
    problem = ProjectionProblem(Stiefel(70, WIDTH), np.sum, batches, loss_gradient=pulled)

    assert (
        np.abs(descend(problem, 0.05, start, retraction=retraction).point - expected).max() < 1e-9
    )
    assert refactorisations


def test_a_singular_step_is_taken_densely(retraction, textbook_step):
    # The row is the point's first column, so M₁ = I - 2 rate yyᵀ has an eigenvalue of 0.
    start, row = np.eye(9, 3), sparse.csr_array(np.eye(1, 9))
    other = sparse.csr_array(np.arange(9.0)[None] / 10)
    expected = start
    for batch in (row, other):
        expected = textbook_step(expected, -2 * batch.T @ (batch @ expected), 0.5)
    problem = ProjectionProblem(Stiefel(9, 3), lambda y: -anp.sum(y**2), [row, other])
    assert np.allclose(
        descend(problem, 0.5, start, retraction=retraction).point, expected, 0, 1e-12
    )


@pytest.mark.parametrize("rate", [30, 1e4])
@pytest.mark.parametrize("form", [sparse.csr_array, np.asarray])
def test_one_enormous_step(documents, orthonormal, retraction, textbook_step, rate, form):
    start, batch = orthonormal(70, WIDTH), documents[:2].toarray()
    problem = ProjectionProblem(Stiefel(70, WIDTH), loss, [form(batch)])
    expected = textbook_step(start, batch.T @ slope(batch @ start), rate)
    assert (
        np.abs(descend(problem, rate, start, retraction=retraction).point - expected).max() < 1e-9
    )


@pytest.mark.parametrize("rate", [5, 1e3, 1e9, 1e30])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("form", [sparse.csr_array, np.asarray])
def test_large_steps_never_leave_the_manifold(documents, retraction, rate, sign, form):
    problem = ProjectionProblem(
        Stiefel(70, WIDTH), loss, form(documents.toarray()), loss_gradient=lambda y: sign * slope(y)
    )
    result = descend(problem, rate, retraction=retraction, batch_size=3, max_iterations=200)
    assert result.iterations == 200
    assert orthonormality_error(result.point) < 1e-10


def test_a_hundred_thousand_steps_stay_orthonormal(documents):
    problem = ProjectionProblem(Stiefel(70, WIDTH), loss, documents, loss_gradient=slope)
    errors = []
    state = None
    for retraction in np.repeat(["cayley", "qr", "polar"], [20, 15, 15]):
        optimizer = StochasticGradientDescent(
            0.1, retraction=retraction, batch_size=2, max_iterations=2000, seed=0, verbosity=0
        )
        state = optimizer.run(problem, state=state).state
        # The returned point is cleaned, so check the factors themselves.
        errors.append(orthonormality_error(state.iterate.tall @ state.iterate.square))
    assert state.iteration == 100_000
    assert max(errors) < 1e-10


def test_dense_cayley_steps_remove_error_instead_of_amplifying_it(orthonormal, rng):
    manifold, point = CayleyStiefel(20, 4), orthonormal(20, 4) * (1 + 1e-8)
    for _ in range(300):
        # Minimising the trace from its maximum multiplies any error at each step.
        point = manifold.retraction(point, manifold.projection(point, rng.random((20, 4)) - point))
    assert orthonormality_error(point) < 1e-13


def test_float32_stays_float32_and_close(documents, orthonormal, retraction):
    start, points = orthonormal(70, WIDTH), []
    for dtype in (np.float32, np.float64):
        problem = ProjectionProblem(Stiefel(70, WIDTH), loss, documents.astype(dtype))
        options = {"retraction": retraction, "batch_size": 4, "max_iterations": 1000}
        points.append(descend(problem, 0.1, start.astype(dtype), **options).point)
        assert points[-1].dtype == descend(problem, "auto", max_iterations=2).point.dtype == dtype
    assert np.abs(points[0] - points[1]).max() < 1e-4
    assert orthonormality_error(points[0]) < 1e-5


@pytest.mark.parametrize(
    ("manifold", "name"),
    [
        (Stiefel(70, WIDTH), "qr"),
        (Stiefel(70, WIDTH, retraction="polar"), "polar"),
        (CayleyStiefel(70, WIDTH), "cayley"),
    ],
)
def test_the_sparse_step_follows_the_manifolds_own_retraction(documents, manifold, name):
    problem = ProjectionProblem(manifold, loss, documents)
    own, named = (descend(problem, 0.5, retraction=r, max_iterations=5) for r in (None, name))
    assert isinstance(own.state.iterate, FactoredPoint)
    assert np.array_equal(own.point, named.point)


@pytest.mark.parametrize("given_start", [False, True])
def test_sparse_and_dense_rows_give_one_automatic_run(documents, orthonormal, given_start):
    start = orthonormal(70, WIDTH) if given_start else None
    labels = np.arange(120) % 3 + 1.0
    first, second = (
        descend(
            ProjectionProblem(
                Stiefel(70, WIDTH), lambda y, w: loss(y * w[:, None]), (rows, labels)
            ),
            "auto",
            start,
            batch_size=4,
            max_iterations=20,
        )
        for rows in (documents, documents.toarray())
    )
    assert first.schedule.initial == pytest.approx(second.schedule.initial, rel=1e-8)
    assert np.abs(first.point - second.point).max() < 1e-8


def test_unsorted_repeated_and_integer_entries():
    messy = sparse.csr_array(([1, 2, 1, 3], [4, 0, 4, 2], [0, 3, 4]), shape=(2, 6))
    first, second = (
        descend(
            ProjectionProblem(Stiefel(6, 2), lambda y: -anp.sum(y**2), rows), 0.01, max_iterations=9
        )
        for rows in (messy, messy.toarray())
    )
    assert np.allclose(first.point, second.point, 0, 1e-12)
    assert messy.indices.tolist() == [4, 0, 4, 2]


def test_a_sparse_step_allocates_nothing_as_long_as_the_vocabulary(rng):
    words = 200_000
    rows = sparse.csr_array(
        (rng.random(500), (np.arange(500) // 10, rng.choice(words, 500))), (50, words)
    )
    problem = ProjectionProblem(Stiefel(words, WIDTH), loss, rows, loss_gradient=slope)
    peaks = []

    def watch(progress):
        if progress.iteration == 5:
            tracemalloc.start()
        if progress.iteration == 100:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    descend(problem, 0.01, retraction="cayley", batch_size=4, max_iterations=100, callback=watch)
    assert peaks[0] < words  # Less than a byte for each word.


def test_every_stiefel_factor_takes_the_chosen_retraction(
    orthonormal, rng, retraction, textbook_step
):
    manifold = Product([Stiefel(6, 2), Euclidean(3), Stiefel(5, 3, k=3), Stiefel(4, 4)])
    start = [orthonormal(6, 2), np.zeros(3), orthonormal(3, 5, 3), orthonormal(4, 4)]
    pulls = [rng.standard_normal(part.shape) for part in start]

    @pymanopt.function.autograd(manifold)
    def cost(*parts):
        return sum(anp.sum(part * pull) for part, pull in zip(parts, pulls, strict=True))

    problem = pymanopt.Problem(manifold, cost)
    point = descend(problem, 0.4, start, retraction=retraction, max_iterations=1).point

    assert np.allclose(point[1], -0.4 * pulls[1])
    pairs = [(0, ...), (2, 0), (2, 1), (2, 2), (3, ...)]
    for factor, index in pairs:
        expected = textbook_step(start[factor][index], pulls[factor][index], 0.4)
        assert np.allclose(point[factor][index], expected, 0, 1e-12)


def test_qr_never_flips_a_column(digits):
    problem = ProjectionProblem(Stiefel(64, WIDTH), loss, digits / 60)
    points = []
    descend(
        problem, 0.2, retraction="qr", max_iterations=100, callback=lambda p: points.append(p.point)
    )
    assert np.einsum("tij,tij->tj", points[1:], points[:-1]).min() > 0.5
