import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import Euclidean, Product, Sphere, Stiefel
from pymanopt.optimizers import ConjugateGradient, TrustRegions
from pymanopt.tools import diagnostics
from scipy import sparse

from pymanopt_stochastic import (
    CayleyStiefel,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
    StopReason,
    Stratified,
)


def loss(projected):
    return -anp.sum(projected**2) / len(projected)


def cost(point, batch):
    return loss(batch @ point)


def gradient(point, batch):
    return -2 * batch.T @ (batch @ point) / len(batch)


def batches_seen(data, **options):
    seen = []
    problem = StochasticProblem(
        Euclidean(1),
        lambda x, batch: 0.0,
        data,
        euclidean_gradient=lambda x, batch: seen.append(batch) or np.ones(1),
    )
    StochasticGradientDescent(0.1, seed=0, verbosity=0, **options).run(problem)
    return seen


@pytest.fixture(autouse=True)
def line_fit(monkeypatch):
    """From NumPy 2.4, Pymanopt's checks fail on any problem as they fit the line for their plot."""
    if np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        monkeypatch.setattr(diagnostics, "identify_linear_piece", lambda *_: ([0, 1], [2, 0]))


PROBLEMS = {
    "array": lambda m, x: StochasticProblem(m, cost, x),
    "given gradient": lambda m, x: StochasticProblem(m, cost, x, euclidean_gradient=gradient),
    "tuple": lambda m, x: StochasticProblem(
        m, lambda p, b: cost(p, b[0] * b[1]), (x / 2, 2 + 0 * x)
    ),
    "uneven batches": lambda m, x: StochasticProblem(m, cost, [x[:7], x[7:]]),
    "batches, given gradient": lambda m, x: StochasticProblem(
        m, cost, [x[:7], x[7:]], euclidean_gradient=gradient
    ),
    "sampler": lambda m, x: StochasticProblem(m, cost, lambda rng, size: rng.permutation(x)),
    "projection": lambda m, x: ProjectionProblem(m, loss, x),
    "sparse projection": lambda m, x: ProjectionProblem(m, loss, sparse.coo_matrix(x)),
    "sparse, given gradient": lambda m, x: ProjectionProblem(
        m, loss, sparse.csc_array(x), loss_gradient=lambda y: -2 * y / len(y)
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_pymanopts_solver_and_gradient_check_run(documents, orthonormal, name):
    data = documents.toarray()
    problem, start = PROBLEMS[name](CayleyStiefel(70, 3), data), orthonormal(70, 3)
    optimum = -np.linalg.eigvalsh(data.T @ data / 120)[-3:].sum()

    assert problem.cost(start) == pytest.approx(cost(start, data))
    assert np.allclose(problem.euclidean_gradient(start), gradient(start, data))
    direction = problem.manifold.projection(start, orthonormal(70, 3))
    steps, errors, *_ = diagnostics.check_directional_derivative(problem, start, direction)
    assert np.polyfit(*np.log([steps[20:30], errors[20:30]]), 1)[0] == pytest.approx(2, abs=0.1)
    result = ConjugateGradient(verbosity=0).run(problem, initial_point=start)
    assert result.cost == pytest.approx(optimum)


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_check_gradient_and_a_second_order_solver_on_sparse_rows(documents, orthonormal, capsys):
    problem = ProjectionProblem(Stiefel(70, 2), loss, documents)
    diagnostics.check_gradient(problem)
    assert "residual" in capsys.readouterr().out.lower()
    result = TrustRegions(verbosity=0).run(problem, initial_point=orthonormal(70, 2))
    optimum = -np.linalg.eigvalsh((documents.T @ documents).toarray() / 120)[-2:].sum()
    assert result.cost == pytest.approx(optimum)


def test_conjugate_gradient_takes_a_riemannian_gradient_given_as_a_tuple():
    problem = StochasticProblem(
        Product([Euclidean(1), Euclidean(1)]),
        lambda a, b, rows: np.mean((a - rows) ** 2 + (b + rows) ** 2),
        np.arange(5.0),
        riemannian_gradient=lambda a, b, rows: (2 * (a - rows.mean()), 2 * (b + rows.mean())),
    )
    result = ConjugateGradient(verbosity=0).run(problem, initial_point=[np.ones(1), np.ones(1)])
    assert np.allclose(result.point, [[2], [-2]], atol=1e-4)


def test_rows_come_in_full_batches_and_shuffled_passes():
    seen = batches_seen((np.arange(10), -np.arange(10)), batch_size=4, max_iterations=10)
    assert all(len(a) == 4 and np.array_equal(a, -b) for a, b in seen)
    passes = np.concatenate([a for a, _ in seen]).reshape(4, 10)
    assert (np.sort(passes) == np.arange(10)).all()
    assert len({tuple(order) for order in passes}) == 4


def test_a_batch_is_never_larger_than_the_data():
    assert sorted(batches_seen(np.arange(3), max_iterations=1)[0]) == [0, 1, 2]


def test_stratified_batches_hold_distinct_pairs_from_each_group():
    data = Stratified(np.arange(10), [[0, 1, 2], [5, 6, 7, 8]], rows_per_sample=2)
    seen = np.array(batches_seen(data, batch_size=3, max_iterations=20))
    assert set(seen[:, :6].ravel()) == {0, 1, 2}
    assert (np.sort(seen[:, 6:].reshape(-1, 4)) == [5, 6, 7, 8]).all()
    assert (seen[:, ::2] != seen[:, 1::2]).all()


@pytest.mark.parametrize("length", [1, 3, 70])
@pytest.mark.parametrize("wrap", [list, iter])
@pytest.mark.filterwarnings("ignore:.*its stream drifted")
def test_every_batch_of_a_stream_is_trained_on_once(length, wrap):
    values = np.arange(length, dtype=float)
    problem = StochasticProblem(
        Euclidean(1), lambda x, b: anp.mean((x - b) ** 2), wrap([np.full(2, v) for v in values])
    )
    rates = []
    optimizer = StochasticGradientDescent(verbosity=0, callback=lambda p: rates.append(p.rate))
    result = optimizer.run(problem, initial_point=np.array([-5.0]))
    expected = -5.0
    for value, rate in zip(values, rates, strict=True):
        expected -= rate * 2 * (expected - value)
    assert result.point == pytest.approx([expected])
    assert result.stop_reason is StopReason.END_OF_STREAM
    assert "stream" in result.stopping_criterion


def test_a_stream_may_refill_one_array_and_hold_empty_batches():
    def reader(buffer=np.zeros(1)):  # noqa: B008
        for value in range(5):
            buffer[:] = value
            yield buffer
            yield buffer[:0]

    assert np.ravel(batches_seen(reader())).tolist() == [0, 1, 2, 3, 4]


BAD = np.array([[1.0, np.nan, 0], [0, 1, 0]])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (BAD, "NaN or infinite"),
        (sparse.csr_array(np.nan_to_num(BAD, nan=np.inf)), "NaN or infinite"),
        ((np.eye(3), np.array([0, -np.inf, 1])), "NaN or infinite"),
        (iter([BAD]), "NaN or infinite"),
        (lambda rng, size: BAD, "NaN or infinite"),
        ((np.eye(3), np.ones(2)), r"equal row counts, not \[3, 2\]"),
        (np.empty((0, 3)), "empty"),
        (iter([]), "empty"),
        (np.eye(4), "3 columns"),
        (np.ones(3), "3 columns"),
        ("reviews.csv", "data must be"),
        (None, "data must be"),
    ],
)
def test_bad_data_is_named(data, cause):
    with pytest.raises(ValueError, match=cause):
        ProjectionProblem(Stiefel(3, 2), loss, data)


def test_other_bad_problems_are_named():
    with pytest.raises(ValueError, match="Stiefel manifold with k=1"):
        ProjectionProblem(Sphere(3), loss, np.eye(3))
    with pytest.raises(ValueError, match="plain function"):
        StochasticProblem(Sphere(3), pymanopt.function.autograd(Sphere(3))(cost), np.eye(3))
    with pytest.raises(ValueError, match="row indices"):
        Stratified(np.eye(3), [[0], [3]])
    wrong = ProjectionProblem(Stiefel(3, 2), loss, sparse.eye(3), loss_gradient=lambda y: y[:1])
    with pytest.raises(ValueError, match="shape of the projected rows"):
        StochasticGradientDescent(verbosity=0).run(wrong)


def test_a_sampler_may_refill_one_array():
    buffer = np.zeros(4)
    problem = StochasticProblem(
        Euclidean(1), lambda x, b: anp.mean((x - b) ** 2), lambda rng, size: rng.random(out=buffer)
    )
    before = problem.cost(np.zeros(1))
    StochasticGradientDescent(max_iterations=3, verbosity=0).run(problem)
    assert problem.cost(np.zeros(1)) == before


def test_data_frames():
    frame = pytest.importorskip("pandas").DataFrame({"a": [1.0, 2.0], "b": [True, False]})
    for data in (frame, [frame]):
        assert ProjectionProblem(Stiefel(2, 1), loss, data).cost(np.eye(2, 1)) == -2.5
    with pytest.raises(ValueError, match="NaN"):
        ProjectionProblem(Stiefel(2, 1), loss, frame.assign(a=[1, np.nan]))
    with pytest.raises(ValueError, match="NaN"):
        ProjectionProblem(Stiefel(2, 1), loss, frame.assign(a=[1, np.nan]).convert_dtypes())
