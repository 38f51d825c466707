"""The direction rules against their plain recurrences."""

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt.manifolds import Euclidean, Product, Sphere, Stiefel
from scipy import sparse

from pymanopt_stochastic import (
    SVRG,
    Adam,
    AdaptiveSGD,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
)
from pymanopt_stochastic._stochastic.momentum import smoothed_direction

START, GOALS = np.array([1.0, -2.0]), np.random.default_rng(0).standard_normal((8, 1, 2))


def run(optimizer, factors=2):
    problem = StochasticProblem(
        Product([Euclidean(2)] * factors),
        lambda *arguments: sum(anp.sum((x - arguments[-1]) ** 2) / 2 for x in arguments[:-1]),
        list(GOALS),
    )
    return optimizer.run(problem, initial_point=[START] * factors).point


@pytest.mark.parametrize("nesterov", [False, True])
def test_momentum(nesterov):
    x, velocity = START, 0
    for (goal,) in GOALS:
        velocity = 0.8 * velocity + (x - goal)
        x = x - 0.1 * (x - goal + 0.8 * velocity if nesterov else velocity)
    optimizer = StochasticGradientDescent(0.1, momentum=0.8, nesterov=nesterov, verbosity=0)
    assert np.allclose(run(optimizer), x, 0, 1e-12)


@pytest.mark.parametrize("factors", [2, 5])
def test_adam_counts_one_step_however_many_factors(factors):
    x, mean, square = START, 0, 0
    for count, (goal,) in enumerate(GOALS, 1):
        mean = 0.9 * mean + 0.1 * (x - goal)
        square = 0.999 * square + 0.001 * (x - goal) ** 2
        x = x - 0.1 * mean / (1 - 0.9**count) / np.sqrt(square / (1 - 0.999**count))
    assert np.allclose(run(Adam(0.1, verbosity=0), factors), x, 0, 1e-12)


@pytest.mark.parametrize("kind", [AdaptiveSGD, StochasticGradientDescent, Adam, SVRG])
@pytest.mark.filterwarnings("ignore:The point never moved")
def test_a_zero_gradient_leaves_the_point_where_it_is(kind):
    manifold, start = Product([Sphere(2), Euclidean(2)]), [np.array([1.0, 0]), START]
    flat = StochasticProblem(manifold, lambda a, b, rows: anp.sum(rows * a * b), np.zeros((4, 2)))
    assert np.array_equal(
        kind(verbosity=0, max_iterations=5).run(flat, initial_point=start).point, start
    )

    empty = ProjectionProblem(Stiefel(9, 3), lambda y: anp.sum(y**2), sparse.csr_array((4, 9)))
    optimizer = kind(retraction="cayley", batch_size=1, verbosity=0, max_iterations=5)
    assert np.allclose(optimizer.run(empty, initial_point=np.eye(9, 3)).point, np.eye(9, 3))


def test_a_cost_with_no_curvature_gets_a_finite_rate():
    problem = StochasticProblem(Euclidean(2), lambda x, rows: anp.mean(rows @ x), np.ones((3, 2)))
    result = StochasticGradientDescent(max_iterations=1, verbosity=0).run(
        problem, initial_point=START
    )
    assert result.step_size == pytest.approx(2 * np.linalg.norm(START))


def plain_smoothed_directions(gradients, momentum):
    """AdaptiveSGD's rule with momentum, on D and Ω, with H as one matrix and no care for scale."""
    columns = gradients[0][1].shape[0]
    axes, mean, shares = np.eye(columns), np.eye(columns), np.ones(columns)
    velocity, square = [0, 0], 0

    def pair_means(values):
        return (values[:, None] + values) / 2

    def on(axes, normal, skew):
        return normal @ axes, axes.conj().T @ skew @ axes

    for step, parts in enumerate(gradients, 1):
        share = step**-0.5
        velocity = [momentum * v + (1 - momentum) * g for v, g in zip(velocity, parts, strict=True)]
        ahead = [momentum * v + (1 - momentum) * g for v, g in zip(velocity, parts, strict=True)]
        normal, skew = on(axes, *parts)
        of_skew = shares * mean.diagonal().real
        skew = skew * np.sqrt(of_skew / pair_means(of_skew))
        gram = normal.conj().T @ normal + skew.conj().T @ skew
        is_in_window = step <= 32 or -step % 64 < 32
        new = (1 - share) * mean + share * gram
        mean = new if is_in_window else mean + np.diag((new - mean).diagonal())
        shares = ((1 - share) * of_skew + share * (abs(skew) ** 2).sum(0)) / mean.diagonal().real
        if step in (1, 2, 4, 8, 16, 32) or step % 64 == 0:
            values, change = np.linalg.eigh(mean)
            axes, mean, shares = axes @ change, np.diag(values), shares @ abs(change) ** 2
        shares, values = np.maximum(shares, 1e-4), mean.diagonal().real
        values = values / np.clip(values / values.mean(), 1, 16)
        normal, skew = on(axes, *ahead)
        normal, skew = normal / np.sqrt(values), skew / np.sqrt(pair_means(shares * values))
        latest = (np.linalg.norm(normal) ** 2 + np.linalg.norm(skew) ** 2) / columns
        square = (1 - share) * square + share * latest
        size = np.sqrt(max(square, latest / 4))
        yield on(axes.conj().T, normal / size, skew / size)


def gradient_parts(rng, steps, rows=7, imaginary=0, has_skew_part=True):
    """D and Ω of gradients whose columns differ in size, and which jump once."""
    draws = rng.standard_normal((2, steps, rows + 4, 4))
    draws = (draws[0] + imaginary * draws[1]) * [30, 3, 1, 0.1]
    draws[steps // 2 :] *= 20
    return [(draw[4:], (draw[:4] - draw[:4].conj().T) * has_skew_part) for draw in draws]


@pytest.mark.parametrize(
    "kind", [{}, {"imaginary": 1j}, {"has_skew_part": False}, {"rows": 0, "imaginary": 1j}], ids=str
)
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_the_adaptive_rule_with_momentum_at_any_scale(rng, kind, unit):
    gradients, state = gradient_parts(rng, 140, **kind), None
    for parts, expected in zip(gradients, plain_smoothed_directions(gradients, 0.8), strict=True):
        *found, state = smoothed_direction(*(unit * part for part in parts), 0.8, state)
        np.testing.assert_allclose(np.vstack(found), np.vstack(expected), rtol=0, atol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_the_adaptive_rule_with_momentum_stays_in_its_library_and_precision(rng, library):
    xp, gradients, state = pytest.importorskip(library), gradient_parts(rng, 70), None
    for parts, expected in zip(gradients, plain_smoothed_directions(gradients, 0.8), strict=True):
        parts = [xp.asarray(part, dtype=xp.float32) for part in parts]
        *found, state = smoothed_direction(*parts, 0.8, state)
        kinds = {(type(array), array.dtype) for array in (*found, *state[1])}
        assert kinds == {(type(parts[0]), parts[0].dtype)}
        np.testing.assert_allclose(np.vstack(found), np.vstack(expected), rtol=0, atol=1e-3)
