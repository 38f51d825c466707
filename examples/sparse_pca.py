"""Sparse PCA: each component of the wines' chemistry names a few features, and the rest are 0."""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import Stiefel
from sklearn.datasets import load_wine

from pymanopt_stochastic import L1, solve

wine = load_wine()
correlations = np.corrcoef(wine.data.T)


def variance(loadings):
    return anp.sum(loadings * (correlations @ loadings))


result = solve(Stiefel(13, 3), lambda x: -variance(x), penalty=L1(0.6), n_init=5, seed=0)

for number, component in enumerate(result.point.T, 1):
    used = sorted(np.flatnonzero(component), key=lambda i: -abs(component[i]))
    print(f"{number}:", ", ".join(f"{component[i]:+.2f} {wine.feature_names[i]}" for i in used))
kept = variance(result.point) / np.linalg.eigvalsh(correlations)[-3:].sum()
print(f"{np.mean(result.point == 0):.0%} of the loadings are 0, at {kept:.0%} of PCA's variance.")
assert result.converged
assert kept > 0.8
