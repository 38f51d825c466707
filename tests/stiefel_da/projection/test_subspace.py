import numpy as np
from scipy import linalg

from stiefel_da._projection.subspace import leading_subspace


def test_the_start_outlives_a_failure_of_lapacks_driver_for_a_subset(monkeypatch):
    """Whether it fails on equal eigenvalues depends on the BLAS kernel, so here it always does."""
    eigh, rows = linalg.eigh, np.random.default_rng(0).standard_normal((40, 6))

    def failing(matrix, **options):
        if "subset_by_index" in options:
            raise linalg.LinAlgError("Internal Error.")
        return eigh(matrix, **options)

    monkeypatch.setattr(linalg, "eigh", failing)
    basis = leading_subspace(rows, (np.arange(20), np.arange(20, 40)), 3)
    np.testing.assert_allclose(np.abs(np.linalg.svd(rows)[2][:3] @ basis), np.eye(3), atol=1e-12)
