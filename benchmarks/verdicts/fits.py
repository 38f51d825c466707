"""Least-squares fits of curves, whose end points are judged by Newton's method in 120 digits.

A model is `model(xp, t, *parameters)`, and takes its functions from `xp`: autograd's for the
solver, and mpmath's for the truth.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from types import SimpleNamespace
from typing import Any

import autograd.numpy as anp
import numpy as np
from case import NEAR, Case
from mpmath import mp
from pymanopt.manifolds import Euclidean, Positive

Model = Callable[..., Any]

#: The digits, and the spacing of the differences, which then have 60 digits right.
DIGITS, SPACING = 120, 1e-30
#: From near a minimum, Newton's steps fall below this share of the point within so many steps.
#: Down a saturating term they keep their length.
SETTLED, MOST_STEPS = 1e-40, 12
#: mpmath has no overflow, and would work out exp(exp(1e10)).
_PRECISE = SimpleNamespace(
    exp=lambda x: mp.exp(min(max(x, -10_000), 10_000)), log=mp.log, cos=mp.cos, sin=mp.sin
)


def curve_fit(
    model: Model, times: np.ndarray, truth: Sequence[float], *, is_positive: bool = False
) -> Case:
    """Fit the model to its own curve, with noise of 1% of that curve's largest value."""
    values = _noisy(model, times, truth)
    return Case(
        Positive(len(truth), 1) if is_positive else Euclidean(len(truth)),
        _mean_square(model, times, values),
        lambda point: is_strict_minimum(model, times, values, point.ravel()),
    )


def exponential(xp: Any, t: Any, size: Any, rate: Any) -> Any:
    return size * xp.exp(-rate * t)


def two_exponentials(times: np.ndarray, truth: Sequence[float]) -> Case:
    """Fit `a exp(-b t) + c exp(-d t)`. Where b = d, it may have a valley of minima."""

    def model(xp: Any, t: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        return exponential(xp, t, a, b) + exponential(xp, t, c, d)

    values = _noisy(model, times, truth)

    def is_minimum(point: np.ndarray) -> bool:
        a, b, c, d = point
        if abs(b - d) > NEAR * np.linalg.norm(point):
            return is_strict_minimum(model, times, values, point)
        # Parting the rates by s adds s² ac / 2(a + c) times t² exp(-b t) to the curve.
        rate = (a * b + c * d) / (a + c)
        residuals = exponential(np, times, a + c, rate) - values
        rises = a * c / (a + c) * residuals @ (times**2 * np.exp(-rate * times)) > 0
        return rises and is_strict_minimum(exponential, times, values, np.array([a + c, rate]))

    return Case(Euclidean(4), _mean_square(model, times, values), is_minimum)


def is_strict_minimum(
    model: Model, times: np.ndarray, values: np.ndarray, point: np.ndarray
) -> bool:
    """Whether Newton's method ends at a minimum that is near, both in distance and in cost."""
    if not (np.isfinite(point).all() and point.any()):
        return False
    with mp.workdps(DIGITS):
        pairs = [(mp.mpf(t), mp.mpf(value)) for t, value in zip(times, values, strict=True)]

        def cost(parameters: Any) -> Any:
            parameters = list(parameters)
            return mp.fsum((model(_PRECISE, t, *parameters) - value) ** 2 for t, value in pairs)

        start = here = mp.matrix(point.tolist())
        size = mp.norm(start)
        for _ in range(MOST_STEPS):
            gradient, hessian = _derivatives(cost, here, SPACING * size)
            try:
                step = mp.lu_solve(hessian, gradient)
            except (ZeroDivisionError, TypeError):  # Both are mpmath's for a singular matrix.
                return False
            here = here - step
            if mp.norm(here - start) > NEAR**0.5 * size:
                return False
            if mp.norm(step) < SETTLED * size:
                break
        else:
            return False
        # A minimum that rises by less than rounding, over the point's own size, is flat.
        least, rise = cost(here), min(mp.eigsy(hessian, eigvals_only=True)) * size**2
        return (
            rise > np.finfo(float).eps * least
            and mp.norm(here - start) <= NEAR * size
            and cost(start) <= (1 + NEAR) * least
        )


def _derivatives(cost: Callable[[Any], Any], point: Any, spacing: Any) -> tuple[Any, Any]:
    """The gradient and the Hessian, by central differences."""
    count, middle = len(point), cost(point)
    steps = [spacing * mp.eye(count)[:, i] for i in range(count)]
    gradient, hessian = mp.zeros(count, 1), mp.zeros(count)
    for i, step in enumerate(steps):
        ahead, behind = cost(point + step), cost(point - step)
        gradient[i] = (ahead - behind) / (2 * spacing)
        hessian[i, i] = (ahead + behind - 2 * middle) / spacing**2
    for i, j in combinations(range(count), 2):
        step = steps[i] + steps[j]
        bend = (cost(point + step) + cost(point - step) - 2 * middle) / spacing**2
        hessian[i, j] = hessian[j, i] = (bend - hessian[i, i] - hessian[j, j]) / 2
    return gradient, hessian


def _noisy(model: Model, times: np.ndarray, truth: Sequence[float]) -> np.ndarray:
    curve = model(np, times, *truth)
    return curve + 0.01 * np.abs(curve).max() * np.random.default_rng(0).standard_normal(len(times))


def _mean_square(model: Model, times: np.ndarray, values: np.ndarray) -> Callable[[Any], Any]:
    return lambda point: anp.mean((model(anp, times, *anp.ravel(point)) - values) ** 2)
