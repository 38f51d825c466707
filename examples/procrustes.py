"""Orthogonal Procrustes: the rotation or reflection that best maps one point cloud to another.

Square orthogonal matrices form two separate pieces, with determinants +1 and -1, and steps along
the manifold stay in the piece where they start. So start once in each, and keep the better.
"""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import Stiefel
from scipy.linalg import orthogonal_procrustes

from pymanopt_stochastic import SVRG, StochasticProblem

rng = np.random.default_rng(0)
before = rng.standard_normal((2000, 5))
hidden = np.linalg.qr(rng.standard_normal((5, 5)))[0]
after = before @ hidden + 0.1 * rng.standard_normal((2000, 5))


def cost(point, batch):
    inputs, outputs = batch
    return anp.sum((inputs @ point - outputs) ** 2) / len(inputs)


problem = StochasticProblem(Stiefel(5, 5), cost, (before, after))
optimizer = SVRG(retraction="cayley", max_iterations=500, seed=0, verbosity=0)
starts = np.eye(5), np.diag([-1.0, 1, 1, 1, 1])
results = [optimizer.run(problem, initial_point=start) for start in starts]
for result in results:
    print(f"Determinant {np.linalg.det(result.point):+.0f}: cost {result.cost:.4f}")

best = min(results, key=lambda result: result.cost)
error = np.abs(best.point - orthogonal_procrustes(before, after)[0]).max()
print(f"Largest difference from the closed form: {error:.1e}")
assert error < 1e-6
