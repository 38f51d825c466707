"""Nonnegative PCA of the digits. Orthogonal, nonnegative components can share no pixel.

It draws them in nonnegative-pca.png.
"""

import autograd.numpy as anp
import numpy as np
from matplotlib.figure import Figure
from pymanopt.manifolds import Stiefel
from sklearn.datasets import load_digits

from pymanopt_stochastic import Constraint, solve

images = load_digits().data
is_inked = images.std(axis=0) > 1  # The pixels at the edges are nearly always blank.
centred = (images - images.mean(axis=0))[:, is_inked]


def cost(parts, batch):
    return -anp.sum((batch @ parts) ** 2) / len(batch)


manifold = Stiefel(centred.shape[1], 4)
result = solve(manifold, cost, data=centred, constraints=Constraint(lower=0), seed=0)
print(f"The components have {(result.point > 0).sum(axis=0)} pixels.")
assert result.point.min() == 0
assert (result.point > 0).sum(axis=1).max() == 1

figure = Figure(figsize=(8, 2), layout="constrained")
for ax, part in zip(figure.subplots(1, 4), result.point.T, strict=True):
    picture = np.zeros(64)
    picture[is_inked] = part
    ax.imshow(picture.reshape(8, 8), cmap="gray_r")
    ax.set(xticks=[], yticks=[])
figure.savefig("nonnegative-pca.png")
