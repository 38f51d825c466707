"""No more is assumed of a function than Pymanopt assumes, and no less of masked data."""

import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import Euclidean, Product, Stiefel
from scipy import sparse

from pymanopt_stochastic import (
    SVRG,
    Adam,
    AdaptiveSGD,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
    solve,
)

ROWS = np.random.default_rng(0).standard_normal((500, 3)) + [1, 2, 3]
OPTIONS = {"max_iterations": 30, "seed": 0, "verbosity": 0}
RUNS = {
    "solve": lambda problem: solve(problem, seed=0, verbosity=0),
    "momentum": StochasticGradientDescent(momentum=0.9, **OPTIONS).run,
    "adaptive": AdaptiveSGD(**OPTIONS).run,
    "adam": Adam(**OPTIONS).run,
    "svrg": SVRG(**OPTIONS).run,
}


def refilling(function):
    """The same function, which returns the same arrays at every call."""
    buffers = {}

    def refilled(index, value):
        buffer = buffers.setdefault((index, np.shape(value)), np.empty(np.shape(value)))
        buffer[...] = value
        return buffer

    def wrapper(*arguments):
        value = function(*arguments)
        if isinstance(value, list):
            return [refilled(*each) for each in enumerate(value)]
        return refilled(0, value)

    return wrapper


def cost(x, batch=ROWS):
    return np.mean(np.sum(np.cosh(x - batch), axis=1))


def gradient(x, batch=ROWS):
    return np.mean(np.sinh(x - batch), axis=0)


def plain(wrap):
    on = pymanopt.function.numpy(Euclidean(3))
    return pymanopt.Problem(Euclidean(3), on(wrap(cost)), euclidean_gradient=on(wrap(gradient)))


def in_pieces(wrap):
    options = {"euclidean_gradient": wrap(gradient), "backend": pymanopt.function.numpy}
    return StochasticProblem(Euclidean(3), wrap(cost), ROWS, piece_size=100, **options)


def projected(wrap):
    return ProjectionProblem(
        Product([Stiefel(3, 1), Euclidean(1)]),
        wrap(lambda y, x: np.mean((y - x - 1) ** 2) + x @ x),
        sparse.csr_array(ROWS),
        loss_gradient=wrap(lambda y, x: [2 * (y - x - 1) / len(y), 4 * x + 2 - 2 * y.mean()]),
    )


@pytest.mark.parametrize(
    ("problem", "run"),
    [(p, r) for p in (plain, in_pieces, projected) for r in RUNS if (p, r) != (plain, "svrg")],
)
def test_a_function_may_refill_one_array(problem, run):
    expected, found = (RUNS[run](problem(wrap)) for wrap in (lambda f: f, refilling))
    np.testing.assert_equal(found.point, expected.point)
    assert found.cost == expected.cost


def test_the_hessian_of_a_gradient_that_refills_one_array():
    image = in_pieces(refilling).riemannian_hessian(np.ones(3), np.ones(3))
    np.testing.assert_allclose(image, np.cosh(1 - ROWS).mean(axis=0), rtol=1e-7)


MASKED = np.ma.masked_equal(np.where(ROWS > 5, -999, ROWS), -999)


@pytest.mark.parametrize(
    "data",
    [MASKED, (ROWS, MASKED), [MASKED], lambda rng, size: MASKED],
    ids=["array", "tuple", "stream", "sampler"],
)
def test_hidden_entries_are_refused(data):
    with pytest.raises(ValueError, match="masked array.*filled"):
        StochasticProblem(Euclidean(3), cost, data)


def test_the_way_out_for_a_mask_and_a_mask_that_hides_nothing():
    def observed(x, batch):
        return np.sum(batch[1] * (x - batch[0]) ** 2) / np.sum(batch[1])

    problem = StochasticProblem(Euclidean(3), observed, (MASKED.filled(0), ~MASKED.mask))
    np.testing.assert_allclose(solve(problem, seed=0, verbosity=0).point, MASKED.mean(axis=0))
    assert StochasticProblem(Euclidean(3), cost, np.ma.array(ROWS)).cost(ROWS[0]) == cost(ROWS[0])
