"""Compressed modes (Ozoliņš et al., 2013): orthonormal waves that are 0 outside a short stretch.

It draws them in compressed-modes.png.
"""

import autograd.numpy as anp
import numpy as np
from matplotlib.figure import Figure
from pymanopt.manifolds import Stiefel

from pymanopt_stochastic import L1, solve

grid, spacing = np.linspace(0, 50, 128, endpoint=False, retstep=True)


def kinetic_energy(modes):
    return anp.sum((anp.roll(modes, 1, axis=0) - modes) ** 2) / (2 * spacing**2)


result = solve(Stiefel(128, 4), kinetic_energy, penalty=L1(0.1), seed=0)
print(f"The energy is {result.cost:.4f}, and {np.mean(result.point == 0):.0%} of entries are 0.")
assert abs(result.cost - 1.8847) < 1e-3

figure = Figure(figsize=(9, 3), layout="constrained")
left, right = figure.subplots(1, 2)
left.plot(grid, result.point * np.sign(result.point.sum(axis=0)))
left.set(xlabel="position", ylabel="mode")
result.history.plot(right)
figure.savefig("compressed-modes.png")
