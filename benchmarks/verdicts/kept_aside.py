"""Problems that had no say in the verdict or its constants. Do not tune on them."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from case import NEAR, NEAR_QUARTIC, Case, is_near, never, orthonormal
from fits import curve_fit
from pymanopt.manifolds import (
    ComplexCircle,
    Euclidean,
    Oblique,
    Positive,
    SpecialOrthogonalGroup,
    SymmetricPositiveDefinite,
)


def problems() -> dict[str, Case]:
    return curve_fits() | {
        "huber-centre": huber_centre(),
        "softmax-shares": softmax_shares(),
        "beacons-in-line": beacons_in_line(),
        "synchronized-phases": synchronized_phases(),
        "relaxed-cut": relaxed_cut(),
        "metric-with-margins": metric_with_margins(),
        "robust-attitude": robust_attitude(),
        "unbeaten-team": unbeaten_team(),
    }


def curve_fits() -> dict[str, Case]:
    return {
        "seasonal-temperature": curve_fit(
            lambda xp, t, mean, swing, phase: mean + swing * xp.sin(t / 58.1 + phase),
            np.linspace(15, 715, 24),
            [11, 9, -1.9],
        ),
        "vapour-pressure": curve_fit(
            lambda xp, t, a, b, c: xp.exp(a - b / (c + t)),
            np.linspace(10, 100, 19),
            [16.4, 3890, 230],
        ),
        "weibull-failures": curve_fit(
            lambda xp, t, life, shape: 1 - xp.exp(-xp.exp(shape * xp.log(t / life))),
            np.linspace(50, 2500, 25),
            [1100, 1.8],
            is_positive=True,
        ),
        "well-decline": curve_fit(
            lambda xp, t, first, rate, bend: first * xp.exp(-xp.log(1 + bend * rate * t) / bend),
            np.linspace(1, 72, 36),
            [850, 0.15, 0.7],
            is_positive=True,
        ),
        "morse-bond": curve_fit(
            lambda xp, t, depth, stiff, length: depth * (1 - xp.exp(stiff * (length - t))) ** 2,
            np.linspace(0.4, 3, 27),
            [4.7, 1.9, 0.74],
        ),
        "variogram": curve_fit(
            lambda xp, t, nugget, sill, reach: nugget + sill * (1 - xp.exp(-((t / reach) ** 2))),
            np.linspace(2, 150, 25),
            [0.05, 0.6, 45],
        ),
        "product-adoption": curve_fit(
            lambda xp, t, market, p, q: (
                market * (1 - xp.exp(-(p + q) * t)) / (1 + q / p * xp.exp(-(p + q) * t))
            ),
            np.linspace(1, 20, 20),
            [6e4, 0.03, 0.38],
            is_positive=True,
        ),
        "blackbody": curve_fit(
            lambda xp, t, size, kilokelvin: size / t**5 / (xp.exp(14.39 / (t * kilokelvin)) - 1),
            np.linspace(0.4, 3, 27),
            [8200, 5.8],
            is_positive=True,
        ),
    }


def huber_centre() -> Case:
    """Where the middle two rows lie far apart, the loss is level over most of the gap."""
    rows = np.array([[1.0, -9, 12], [2, -7, 20], [8, -3, 26], [40, 5, 31]])

    def cost(x: Any) -> Any:
        gaps = anp.abs(rows - x)
        return anp.sum(anp.where(gaps < 1, (rows - x) ** 2 / 2, gaps - 0.5))

    return Case(Euclidean(3), cost, lambda x: is_near(x, np.clip(x, rows[1] + 1, rows[2] - 1)))


def softmax_shares() -> Case:
    """Cross-entropy for two groups, with a rare class. A shift of a group's logits is free."""
    counts = np.array([[5200, 310, 44, 1], [12, 870, 95, 230]])

    def cost(logits: Any) -> Any:
        totals = anp.log(anp.sum(anp.exp(logits), axis=1, keepdims=True))
        return anp.sum(counts * (totals - logits)) / counts.sum()

    return Case(Euclidean(2, 4), cost, lambda x: is_near(np.diff(x), np.diff(np.log(counts))))


def beacons_in_line() -> Case:
    """A position from ranges. It is in line with the beacons, so the cost is quartic across."""
    line = orthonormal(np.random.default_rng(2), 3, 1)[:, 0]
    beacons, place = np.outer([-20, 5, 35], line), 12 * line
    squares = np.sum((beacons - place) ** 2, axis=1)
    return Case(
        Euclidean(3),
        lambda x: anp.sum((anp.sum((beacons - x) ** 2, axis=1) - squares) ** 2),
        lambda x: is_near(x, place, NEAR_QUARTIC) and is_near(line @ x, 12),
    )


def synchronized_phases() -> Case:
    """Phases from all of their differences, which leave a common turn free."""
    phases = np.exp(2j * np.pi * np.random.default_rng(2).random(8))
    differences = np.outer(phases, phases.conj())
    return Case(
        ComplexCircle(8),
        lambda z: -anp.real(anp.sum(anp.conj(z) * anp.dot(differences, z))),
        lambda z: is_near(np.outer(z, z.conj()), differences),
    )


def relaxed_cut() -> Case:
    """The largest cut of a ring of 7, relaxed to rank 5. Every minimum is a star in a plane."""
    angles = 6 * np.pi / 7 * np.arange(7)
    edges = np.roll(np.eye(7), 1, axis=0)
    return Case(
        Oblique(5, 7),
        lambda x: anp.sum(edges * (x.T @ x - 1)) / 2,
        lambda x: is_near(x.T @ x, np.cos(angles[:, None] - angles)),
    )


def metric_with_margins() -> Case:
    """Squared hinges keep like pairs within 1 and unlike pairs beyond 2. All can be met."""
    rng = np.random.default_rng(2)
    is_like = np.arange(16) < 8
    lengths = np.where(is_like, rng.uniform(0.6, 0.95, 16), rng.uniform(2.1, 3, 16))
    gaps = rng.standard_normal((16, 3))
    gaps *= np.outer(lengths / np.linalg.norm(gaps, axis=1), [0.3, 2, 10])

    def excess(metric: Any) -> Any:
        squares = anp.sum(gaps @ metric * gaps, axis=1)
        return anp.maximum(0, anp.where(is_like, squares - 1, 4 - squares))

    return Case(
        SymmetricPositiveDefinite(3),
        lambda metric: anp.sum(excess(metric) ** 2),
        lambda metric: excess(metric).max() <= NEAR,
    )


def robust_attitude() -> Case:
    """Welsch's loss of the distance to one rotation. It saturates over most of the group."""
    target = orthonormal(np.random.default_rng(2), 3, 3)
    target *= np.sign(np.linalg.det(target))
    return Case(
        SpecialOrthogonalGroup(3),
        lambda x: 1 - anp.exp(-2 * anp.sum((x - target) ** 2)),
        lambda x: is_near(x, target),
    )


def unbeaten_team() -> Case:
    """Bradley and Terry's strengths. The first team never lost, so its lead grows for ever."""
    wins = np.array([[0, 3, 2, 4], [0, 0, 5, 3], [0, 2, 0, 4], [0, 1, 3, 0]])
    return Case(Positive(4, 1), lambda s: anp.sum(wins * anp.log1p(s.T / s)), never)
