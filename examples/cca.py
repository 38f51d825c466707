"""Canonical correlation analysis of the top and the bottom halves of the digits.

Each view's weights W have WᵀCW = I for its covariance C, so its projections are uncorrelated.
"""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import Product
from sklearn.datasets import load_digits

from pymanopt_stochastic import GeneralizedStiefel, solve

images = load_digits().data
top, bottom = np.hsplit(images - images.mean(axis=0), 2)
# A small ridge, since some pixels are always blank.
covariances = [view.T @ view / len(view) + 0.1 * np.eye(32) for view in (top, bottom)]


def correlations(left, right, batch):
    return anp.mean((batch[0] @ left) * (batch[1] @ right), axis=0)


def cost(left, right, batch):
    return -correlations(left, right, batch) @ np.array([3.0, 2.0, 1.0])  # Strongest first.


manifold = Product([GeneralizedStiefel(covariance, 3) for covariance in covariances])
found = correlations(*solve(manifold, cost, data=(top, bottom), seed=0).point, (top, bottom))

left, right = (np.linalg.inv(np.linalg.cholesky(covariance)) for covariance in covariances)
exact = np.linalg.svd(left @ top.T @ bottom @ right.T / len(top), compute_uv=False)[:3]
print(f"Canonical correlations: {found.round(4)}, and by an SVD {exact.round(4)}")
assert np.allclose(found, exact)
