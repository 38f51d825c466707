"""PCA of rows that lie on a Dask cluster. It needs the `dask` extra.

python examples/cluster.py [SCHEDULER_ADDRESS]
"""

import sys

import dask.array as da
import numpy as np
from distributed import Client
from pymanopt.manifolds import Grassmann
from scipy.linalg import subspace_angles

from pymanopt_stochastic import ProjectionProblem, solve

if __name__ == "__main__":
    with Client(*sys.argv[1:]):  # With no address, it starts a cluster on this machine.
        rows = da.random.default_rng(0).standard_normal((400_000, 20), chunks=(50_000, 20))
        rows = rows / np.arange(1, 21)
        problem = ProjectionProblem(Grassmann(20, 3), lambda y: -(y**2).sum() / len(y), rows)
        result = solve(problem, seed=0)
        axes = np.linalg.eigh((rows.T @ rows).compute())[1][:, -3:]
    angle = subspace_angles(result.point, axes).max()
    print(f"It is {angle:.0e} radians from the covariance's leading eigenvectors.")
    assert angle < 1e-8
