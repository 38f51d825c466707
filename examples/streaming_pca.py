"""Principal components from a stream that is read once and never held in memory."""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import Stiefel

from pymanopt_stochastic import StochasticGradientDescent, StochasticProblem

rng = np.random.default_rng(0)
axes = np.linalg.qr(rng.standard_normal((50, 50)))[0]
spreads = np.r_[5.0, 4.0, 3.0, np.ones(47)]


def batches():
    for _ in range(1000):
        yield (rng.standard_normal((32, 50)) * spreads) @ axes.T


def cost(point, batch):
    return -anp.sum((batch @ point) ** 2) / len(batch)


problem = StochasticProblem(Stiefel(50, 3), cost, batches())
result = StochasticGradientDescent(average=True, seed=0, verbosity=1).run(problem)

# The answer is the span of the three widest axes.
cosines = np.linalg.svd(axes[:, :3].T @ result.point, compute_uv=False)
angle = np.degrees(np.arccos(cosines.min()))
print(f"Largest angle to the true subspace: {angle:.1f} degrees")
assert angle < 3
