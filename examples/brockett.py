"""Eigenvectors in order, by the Brockett cost: how far SGD ends from them, and the exact answer.

Plain PCA finds a subspace. Giving each column its own weight fixes the basis too.
"""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import Stiefel
from sklearn.datasets import load_digits

from pymanopt_stochastic import AdaptiveSGD, ProjectionProblem, diagnose, solve

images = load_digits().data
images -= images.mean(axis=0)
weights = np.array([4.0, 3.0, 2.0, 1.0])


def loss(projected):
    return -anp.sum(weights * projected**2) / len(projected)


problem = ProjectionProblem(Stiefel(64, 4), loss, images)
rough = AdaptiveSGD(max_iterations=500, seed=0, verbosity=0).run(problem)
print("AdaptiveSGD:", diagnose(problem, rough.point))
exact = solve(problem, seed=0)

eigenvectors = np.linalg.eigh(images.T @ images)[1][:, :-5:-1]
error = np.abs(np.abs(exact.point) - np.abs(eigenvectors)).max()
print(f"No entry differs from the eigensolver's by more than {error:.0e}.")
assert exact.converged
assert error < 1e-7
