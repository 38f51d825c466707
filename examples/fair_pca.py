"""Fair PCA (Samadi et al., 2018): the plane that loses least for the group that loses most.

A group's loss is the variance that its own best plane would keep, less what this plane keeps.
"""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import Grassmann
from sklearn.datasets import load_breast_cancer

from pymanopt_stochastic import Max, solve

rows, labels = load_breast_cancer(return_X_y=True)
rows = rows / rows.std(axis=0)
groups = np.stack([np.cov(rows[labels == label].T) for label in (0, 1)])
best = np.linalg.eigvalsh(groups)[:, -2:].sum(axis=1)


def losses(basis):
    return best - anp.sum(basis * (groups @ basis), axis=(1, 2))


fair = solve(Grassmann(30, 2), lambda basis: 0, penalty=Max(losses), seed=0).point
ordinary = np.linalg.eigh(np.cov(rows.T))[1][:, -2:]
print(f"The groups' losses are {losses(ordinary).round(2)} by PCA, and {losses(fair).round(2)}.")
assert np.isclose(*losses(fair))
assert losses(fair).max() < losses(ordinary).max()
