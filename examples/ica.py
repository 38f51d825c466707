"""Independent component analysis: unmix whitened signals by the rotation that makes them peaky."""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import Stiefel
from sklearn.decomposition import PCA

from pymanopt_stochastic import Adam, StochasticProblem

rng = np.random.default_rng(0)
sources = rng.laplace(size=(20_000, 4))
whitened = PCA(whiten=True).fit_transform(sources @ rng.standard_normal((4, 4)))


def cost(point, batch):
    return anp.sum(anp.log(anp.cosh(batch @ point))) / len(batch)


problem = StochasticProblem(Stiefel(4, 4), cost, whitened)
result = Adam(average=True, max_iterations=1000, seed=0, verbosity=1).run(problem)

correlations = np.corrcoef(sources.T, (whitened @ result.point).T)[:4, 4:]
matches = np.abs(correlations).max(axis=1)
print(f"Each source's correlation with its best match: {matches.round(4)}")
assert matches.min() > 0.99
