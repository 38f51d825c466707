import gc
import os

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
# The tests' matrices are small, and pytest's workers already fill the cores.
for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(name, "1")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk all the imported libraries again.


@pytest.fixture(autouse=True)
def seeded():
    """An estimator without a random_state draws from here, so its failure can be repeated."""
    import numpy as np  # After the threads are set.

    np.random.seed(0)
