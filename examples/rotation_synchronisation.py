"""The rotations of 12 cameras in a ring, from the noisy rotations between neighbours.

A ring has a false minimum, with a full twist around it, so one start is not enough.
"""

import autograd.numpy as anp
import numpy as np
from pymanopt.manifolds import SpecialOrthogonalGroup
from scipy.spatial.transform import Rotation

from pymanopt_stochastic import solve

rng = np.random.default_rng(0)
truth = Rotation.from_quat(rng.standard_normal((12, 4))).as_matrix()
noise = Rotation.from_rotvec(0.02 * rng.standard_normal((12, 3))).as_matrix()
measured = truth.swapaxes(1, 2) @ np.roll(truth, 1, axis=0) @ noise


def cost(rotations):
    return anp.sum((rotations @ measured - anp.roll(rotations, 1, axis=0)) ** 2)


result = solve(SpecialOrthogonalGroup(3, k=12), cost, n_init=6, seed=0)
for minimum in result.minima:
    print(f"{minimum.count} starts end at a cost of {minimum.cost:.4f}")
assert len(result.minima) == 2
assert result.cost < cost(truth)
