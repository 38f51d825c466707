"""The curve fits that had a say in the verdict."""

import numpy as np
from case import Case
from fits import curve_fit, exponential, two_exponentials


def problems() -> dict[str, Case]:
    return {
        "decay": curve_fit(exponential, np.linspace(0, 100, 50), [1, 0.05]),
        "decay-of-counts": curve_fit(exponential, np.linspace(1, 30, 30), [4e4, 0.12]),
        "two-decays": two_exponentials(np.linspace(0, 10, 40), [3, 2, 1, 0.2]),
        "two-slow-decays": two_exponentials(np.linspace(0, 100, 40), [3, 0.2, 1, 0.02]),
        "logistic-growth": curve_fit(
            lambda xp, t, top, rate, shift: top / (1 + xp.exp(shift - rate * t)),
            np.linspace(0, 24, 25),
            [300, 0.5, 5],
        ),
        "michaelis-menten": curve_fit(
            lambda xp, t, top, half: top * t / (half + t),
            np.geomspace(0.02, 2, 20),
            [210, 0.06],
            is_positive=True,
        ),
        "gaussian-peak": curve_fit(
            lambda xp, t, top, centre, width: top * xp.exp(-(((t - centre) / width) ** 2)),
            np.linspace(-5, 10, 40),
            [50, 3, 1.5],
        ),
        "power-law": curve_fit(
            lambda xp, t, size, power: size * xp.exp(power * xp.log(t)),
            np.geomspace(1, 1e4, 25),
            [2e-3, 1.7],
        ),
        "rational": curve_fit(
            lambda xp, t, a, b, c: (a + b * t) / (1 + c * t**2),
            np.linspace(0, 50, 30),
            [5, 12, 0.01],
        ),
        "damped-cosine": curve_fit(
            lambda xp, t, size, rate, pitch: size * xp.exp(-rate * t) * xp.cos(pitch * t),
            np.linspace(0, 12, 40),
            [8, 0.25, 1.3],
        ),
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
