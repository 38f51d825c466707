"""Orthogonal Procrustes: the rotation or reflection that best maps one point cloud to another.

Orthogonal matrices form two separate pieces, with determinants +1 and -1. `solve` tries both.
"""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import Stiefel
from scipy.linalg import orthogonal_procrustes

from pymanopt_stochastic import solve

rng = np.random.default_rng(0)
before = rng.standard_normal((2000, 5))
hidden = np.linalg.qr(rng.standard_normal((5, 5)))[0]
after = before @ hidden + 0.1 * rng.standard_normal((2000, 5))


def cost(point, batch):
    inputs, outputs = batch
    return anp.sum((inputs @ point - outputs) ** 2) / len(inputs)


best = solve(Stiefel(5, 5), cost, data=(before, after), seed=0)
error = np.abs(best.point - orthogonal_procrustes(before, after)[0]).max()
print(f"Largest difference from the closed form: {error:.1e}")
assert error < 1e-6
