"""Columns that no row uses cost only their zeros in `components_`."""

import tracemalloc

import numpy as np
import pytest
from scipy import linalg, sparse

from stiefel_da import ClassAwareProjection, StiefelProjection
from stiefel_da.baselines import GrassmannProjection

WIDTH = 500_000
rng = np.random.default_rng(0)
NARROW = sparse.csr_array(rng.poisson(0.3, (120, 80)).astype(float))
COLUMNS = np.sort(rng.choice(WIDTH, 80, replace=False))
WIDE = sparse.csr_array((NARROW.data, COLUMNS[NARROW.indices], NARROW.indptr), (120, WIDTH))
Y, DOMAINS = np.arange(120) % 2, np.repeat([0, -1], 60)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (StiefelProjection(), "fit"),
        (StiefelProjection(), "partial_fit"),
        (StiefelProjection(init="random", max_iter=20), "fit"),
        (GrassmannProjection(), "fit"),
        (ClassAwareProjection(), "fit"),
    ],
)
def test_the_answer_and_the_memory_are_those_without_them(model, method):
    def components(X):
        fresh = type(model)(**model.get_params() | {"n_components": 20, "random_state": 0})
        return getattr(fresh, method)(X, Y, sample_domain=DOMAINS).components_

    expected = components(NARROW)
    tracemalloc.start()
    wide = components(WIDE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * wide.nbytes
    assert not np.delete(wide, COLUMNS, axis=1).any()
    assert linalg.subspace_angles(wide[:, COLUMNS].T, expected.T).max() < 1e-5


def test_partial_fit_keeps_the_columns_of_earlier_batches():
    model = StiefelProjection(3, random_state=0).partial_fit(WIDE, sample_domain=DOMAINS)
    later = sparse.csr_array(WIDE.multiply(np.arange(WIDTH) < COLUMNS[40]))
    later.eliminate_zeros()
    components = model.partial_fit(later, sample_domain=DOMAINS).components_
    assert np.array_equal(np.flatnonzero(components.any(axis=0)), COLUMNS)
    assert np.allclose(components @ components.T, np.eye(3))


def test_fewer_used_columns_than_components():
    X = sparse.csr_array((np.ones(120), COLUMNS[Y], np.arange(121)), (120, WIDTH))
    for model in StiefelProjection(5, init="random"), ClassAwareProjection(5):
        components = model.fit(X, Y, sample_domain=DOMAINS).components_
        assert np.allclose(components @ components.T, np.eye(5))
