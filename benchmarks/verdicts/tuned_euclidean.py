"""The degenerate costs on Euclidean spaces that had a say in the verdict."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from case import NEAR, NEAR_QUARTIC, Case, is_near, never, orthonormal
from pymanopt.manifolds import Euclidean, Product


def problems() -> dict[str, Case]:
    return {
        "hinge": hinge(),
        "hinge-just-active": hinge_just_active(),
        "wide-factors": wide_factors(),
        "collinear-columns": collinear_columns(),
        "quartic": quartic(),
        "inflection": inflection(),
        "separable-classes": separable_classes(),
        "three-layers-from-zero": three_layers([np.zeros(1), np.zeros((3, 1)), np.zeros((1, 4))]),
        "three-layers": three_layers(None),
        "wide-gram": wide_gram(),
        "dummy-variables": dummy_variables(),
        "ring": ring(),
        "saturating-unit": saturating_unit(),
    }


def hinge() -> Case:
    """Exactly zero wherever no entry is negative."""
    return Case(Euclidean(5), _squared_hinge, lambda x: is_near(x, np.maximum(x, 0)))


def hinge_just_active() -> Case:
    """Two entries of the minimum lie where the second derivative jumps."""
    target = np.array([1, 0, 0, 2, -1.1])
    return Case(
        Euclidean(5),
        lambda x: anp.sum((x - target) ** 2) + 10 * _squared_hinge(x),
        lambda x: is_near(x, np.where(target < 0, target / 11, target)),
    )


def wide_factors() -> Case:
    """Factors of rank 4 for a matrix of rank 2. Every local minimum fits it exactly."""
    rng = np.random.default_rng(0)
    target = rng.standard_normal((7, 2)) @ rng.standard_normal((2, 5))
    return Case(
        Product([Euclidean(7, 4), Euclidean(4, 5)]),
        lambda left, right: anp.sum((left @ right - target) ** 2),
        lambda point: is_near(point[0] @ point[1], target),
    )


def collinear_columns() -> Case:
    """Least squares with 8 columns of rank 5, and so a flat valley of minima."""
    rng = np.random.default_rng(0)
    rows = rng.integers(-9, 10, (40, 5)) @ rng.integers(-3, 4, (5, 8)).astype(float)
    targets, inverse = 100 * rng.standard_normal(40), np.linalg.pinv(rows, 1e-10)
    return Case(
        Euclidean(8),
        lambda w: anp.mean((rows @ w - targets) ** 2),
        lambda w: is_near(w, w - inverse @ (rows @ w - targets)),
    )


def quartic() -> Case:
    """Flat to fourth order along two axes, and quadratic along two."""
    axes, centre = orthonormal(np.random.default_rng(0), 4, 4), np.array([1, -2, 0.5, 3])

    def cost(x: Any) -> Any:
        offset = axes @ (x - centre)
        return 1 + anp.sum(offset[:2] ** 4) + anp.sum(offset[2:] ** 2)

    def is_minimum(x: np.ndarray) -> bool:
        steep = np.linalg.norm(axes[2:] @ (x - centre))
        return is_near(x, centre, NEAR_QUARTIC) and steep <= NEAR * np.linalg.norm(centre)

    return Case(Euclidean(4), cost, is_minimum)


def inflection() -> Case:
    """`u³ + u⁴/4` is stationary at 0, which attracts from above. Its only minimum is at -3."""
    centre = np.array([-1.0, -2.0, -0.5])
    return Case(
        Euclidean(3),
        lambda x: anp.sum((x - centre) ** 3 + (x - centre) ** 4 / 4),
        lambda x: is_near(x, centre - 3),
    )


def separable_classes() -> Case:
    """The logistic loss falls for ever along a separating direction."""
    rows = np.random.default_rng(0).standard_normal((30, 3))
    signed = rows * np.sign(rows @ [1, -2, 0.5])[:, None]
    return Case(Euclidean(3), lambda w: anp.mean(anp.logaddexp(0, -signed @ w)), never)


def three_layers(start: list[np.ndarray] | None) -> Case:
    """A product of three factors, with two scalings free. At zero it is flat to second order."""
    target = np.random.default_rng(1).standard_normal((3, 4))
    left, values, right = np.linalg.svd(target)
    best = values[0] * np.outer(left[:, 0], right[0])
    return Case(
        Product([Euclidean(1), Euclidean(3, 1), Euclidean(1, 4)]),
        lambda gain, column, row: anp.sum((gain * column @ row - target) ** 2),
        lambda point: is_near(point[0] * point[1] @ point[2], best),
        start,
    )


def wide_gram() -> Case:
    """A factor of rank 3 for a Gram matrix of rank 2. The spare column's minimum is quartic."""
    factor = np.random.default_rng(1).standard_normal((6, 2))
    padded = np.pad(factor, [(0, 0), (0, 1)])

    def is_minimum(y: np.ndarray) -> bool:
        left, _, right = np.linalg.svd(padded.T @ y)
        return is_near(y, padded @ left @ right, NEAR_QUARTIC) and is_near(y @ y.T, gram)

    gram = factor @ factor.T
    return Case(Euclidean(6, 3), lambda y: anp.sum((y @ y.T - gram) ** 2), is_minimum)


def dummy_variables() -> Case:
    """An intercept beside a column for every level, and one covariate in raw units."""
    rng = np.random.default_rng(1)
    levels, ages = np.eye(4)[rng.integers(4, size=50)], rng.uniform(20, 70, 50)
    rows = np.column_stack([np.ones(50), levels, ages])
    targets = levels @ [3e4, 4e4, 5e4, 7e4] + 400 * ages + 5e3 * rng.standard_normal(50)
    inverse = np.linalg.pinv(rows, 1e-10)
    return Case(
        Euclidean(6),
        lambda w: anp.sum((rows @ w - targets) ** 2),
        lambda w: is_near(w, w - inverse @ (rows @ w - targets)),
    )


def ring() -> Case:
    """A curved valley of minima at radius 30, with the square multiplied out."""

    def cost(x: Any) -> Any:
        return (x @ x) ** 2 - 1800 * (x @ x) + 810_000

    return Case(Euclidean(4), cost, lambda x: is_near(np.linalg.norm(x), 30))


def saturating_unit() -> Case:
    """Two of the targets are in reach of tanh, and the third is not."""
    targets = np.array([0.3, -0.6, 1.5])
    return Case(Euclidean(3), lambda x: anp.sum((anp.tanh(x) - targets) ** 2), never)


def _squared_hinge(x: Any) -> Any:
    return anp.sum(anp.maximum(0, -x) ** 2)
