"""Eigenvectors in order, by the Brockett cost, with a finish by Pymanopt's conjugate gradient.

Plain PCA finds a subspace. Giving each column its own weight fixes the basis too.
"""

import autograd.numpy as anp
import numpy as np
from pymanopt.optimizers import ConjugateGradient
from sklearn.datasets import load_digits

from pymanopt_stochastic import CayleyStiefel, ProjectionProblem, StochasticGradientDescent

images = load_digits().data
images -= images.mean(axis=0)
weights = np.array([4.0, 3.0, 2.0, 1.0])


def loss(projected):
    return -anp.sum(weights * projected**2) / len(projected)


problem = ProjectionProblem(CayleyStiefel(64, 4), loss, images)
rough = StochasticGradientDescent(max_iterations=500, seed=0, verbosity=1).run(problem)
polished = ConjugateGradient(verbosity=0).run(problem, initial_point=rough.point)

eigenvectors = np.linalg.eigh(images.T @ images)[1][:, :-5:-1]
for name, result in (("SGD", rough), ("then conjugate gradient", polished)):
    cosines = np.abs(np.sum(result.point * eigenvectors, axis=0))
    print(f"{name}: each column's cosine to its eigenvector is {cosines.round(6)}")
assert cosines.min() > 1 - 1e-6
