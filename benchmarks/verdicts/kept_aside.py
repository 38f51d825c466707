"""Problems that had no say in the verdict or its constants. Do not tune on them."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from case import NEAR_QUARTIC, Case, is_in_span, is_near, never, orthonormal, with_strict_minima
from fits import curve_fit, exponential, two_exponentials
from pymanopt.manifolds import (
    Euclidean,
    Grassmann,
    Oblique,
    Product,
    SpecialOrthogonalGroup,
    Sphere,
    Stiefel,
    SymmetricPositiveDefinite,
)


def problems() -> dict[str, Case]:
    return curve_fits() | {
        "sphere-cubes": sphere_cubes(None),
        "sphere-cubes-from-saddle": sphere_cubes(np.eye(5)[0]),
        "three-layers-from-zero": three_layers([np.zeros(1), np.zeros((3, 1)), np.zeros((1, 4))]),
        "three-layers": three_layers(None),
        "tied-subspace": tied_subspace(),
        "tight-frame": tight_frame(),
        "aligned-rotation": aligned_rotation(),
        "quartic-on-sphere": quartic_on_sphere(),
        "wide-gram": wide_gram(),
        "dummy-variables": dummy_variables(),
        "ring": ring(),
        "margin-on-stiefel": margin_on_stiefel(),
        "saturating-unit": saturating_unit(),
        "singular-covariance": singular_covariance(),
    }


def curve_fits() -> dict[str, Case]:
    return {
        "cooling": curve_fit(
            lambda xp, t, size, rate, room: room + exponential(xp, t, size, rate),
            np.linspace(0, 60, 31),
            [70, 0.07, 293],
        ),
        "adsorption": curve_fit(
            lambda xp, t, top, rate: top * (1 - xp.exp(-rate * t)),
            np.linspace(5, 120, 20),
            [240, 0.02],
        ),
        "absorbed-dose": two_exponentials(np.geomspace(0.25, 24, 25), [12, 0.1, -12, 1.5]),
        "gompertz": curve_fit(
            lambda xp, t, top, lag, rate: top * xp.exp(-xp.exp(lag - rate * t)),
            np.linspace(0, 15, 30),
            [720, 2.5, 0.45],
        ),
        "dose-response": curve_fit(
            lambda xp, t, top, half, slope: top / (1 + xp.exp(slope * xp.log(half / t))),
            np.geomspace(0.1, 1000, 24),
            [95, 18, 1.4],
            is_positive=True,
        ),
        "lorentzian-peak": curve_fit(
            lambda xp, t, top, centre, sharp, base: base + top / (1 + (sharp * (t - centre)) ** 2),
            np.linspace(-8, 8, 41),
            [1200, 1.5, 0.8, 90],
        ),
        "learning-curve": curve_fit(
            lambda xp, t, size, power, floor: floor + size * xp.exp(-power * xp.log(t)),
            np.geomspace(10, 1e5, 20),
            [6, 0.35, 0.08],
        ),
        "substrate-inhibition": curve_fit(
            lambda xp, t, top, half, block: top * t / (half + t + block * t**2),
            np.geomspace(1, 500, 24),
            [4e-3, 15, 0.01],
        ),
        "ringing": curve_fit(
            lambda xp, t, size, rate, pitch: exponential(xp, t, size, rate) * xp.sin(pitch * t),
            np.linspace(0.1, 20, 45),
            [0.02, 0.15, 0.9],
        ),
    }


def sphere_cubes(start: np.ndarray | None) -> Case:
    """The first two axes span a circle of saddles that are flat to second order."""
    weights = np.array([0, 0, 1, 2, 4])
    return with_strict_minima(Sphere(5), lambda x: weights @ x**3, start=start)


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


def tied_subspace() -> Case:
    """The third to fifth eigenvalues tie, so a best subspace holds any one line of their span."""
    axes = orthonormal(np.random.default_rng(1), 9, 9)
    matrix = axes * [900, 400, 100, 100, 100, 60, 10, 1, 0] @ axes.T
    return Case(
        Grassmann(9, 3),
        lambda x: -anp.trace(x.T @ matrix @ x),
        lambda x: is_in_span(x, axes[:, :5]) and is_in_span(axes[:, :2], x),
    )


def tight_frame() -> Case:
    """The frame potential of 7 unit vectors, less its least value. Its minima are tight frames."""
    return Case(
        Oblique(3, 7),
        lambda x: anp.sum((x.T @ x) ** 2) - 49 / 3,
        lambda x: is_near(x @ x.T, 7 / 3 * np.eye(3)),
    )


def aligned_rotation() -> Case:
    """Zero by cancellation at any rotation that takes one direction to another."""
    source, target = orthonormal(np.random.default_rng(1), 4, 2).T
    return Case(
        SpecialOrthogonalGroup(4),
        lambda x: 1e3 * (1 - target @ x @ source),
        lambda x: is_near(x @ source, target),
    )


def quartic_on_sphere() -> Case:
    """One less the cosine is quadratic in the angle, and this is its square."""
    pole = orthonormal(np.random.default_rng(1), 6, 1)[:, 0]
    return Case(Sphere(6), lambda x: (1 - pole @ x) ** 2, lambda x: is_near(x, pole, NEAR_QUARTIC))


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


def margin_on_stiefel() -> Case:
    """Squared hinges on the entries, each of which is just active at the nearest point."""
    target = orthonormal(np.random.default_rng(1), 5, 2)
    return Case(
        Stiefel(5, 2),
        lambda x: anp.sum((x - target) ** 2 + 5 * anp.maximum(0, x - target) ** 2),
        lambda x: is_near(x, target),
    )


def saturating_unit() -> Case:
    """Two of the targets are in reach of tanh, and the third is not."""
    targets = np.array([0.3, -0.6, 1.5])
    return Case(Euclidean(3), lambda x: anp.sum((anp.tanh(x) - targets) ** 2), never)


def singular_covariance() -> Case:
    """A Gaussian's likelihood of 3 rows in 4 dimensions grows without bound."""
    rows = np.random.default_rng(1).standard_normal((3, 4))

    def cost(precision: Any) -> Any:
        return anp.sum(rows @ precision * rows) / 3 - anp.linalg.slogdet(precision)[1]

    return Case(SymmetricPositiveDefinite(4), cost, never)
