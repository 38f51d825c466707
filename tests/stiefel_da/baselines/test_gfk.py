import numpy as np
import pytest
from numpy.testing import assert_allclose
from pymanopt.manifolds import Grassmann
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from stiefel_da.baselines import GFK


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("n_components", [3, 10])  # Subspaces of 10 in 16 dimensions must overlap.
def test_inner_products_are_the_integral_along_the_geodesic(shifted, n_components, standardize):
    X, _, sample_domain = shifted
    rows = StandardScaler(with_mean=standardize, with_std=standardize).fit_transform(X)
    source, target = (
        PCA(n_components).fit(rows[mask]).components_.T
        for mask in (sample_domain >= 0, sample_domain < 0)
    )
    manifold = Grassmann(16, n_components)
    velocity = manifold.log(source, target)
    expected = 0
    for node, weight in zip(*np.polynomial.legendre.leggauss(12), strict=True):
        projected = rows @ manifold.exp(source, (node + 1) / 2 * velocity)
        expected = expected + weight / 2 * projected @ projected.T

    gfk = GFK(n_components, standardize=standardize)
    mapped = gfk.fit_transform(X, sample_domain=sample_domain)
    assert mapped.shape == (90, 2 * n_components)
    assert_allclose(mapped @ mapped.T, expected, atol=1e-5)


def test_equal_domains_give_pca(shifted):
    X = shifted[0]
    mapped = GFK(3).fit(np.vstack([X, X]), sample_domain=np.repeat([0, -1], 90)).transform(X)
    expected = PCA(3).fit_transform(StandardScaler().fit_transform(X))
    assert_allclose(mapped @ mapped.T, expected @ expected.T, atol=1e-5)


def test_by_default_few_features_are_still_adapted():
    X = np.random.default_rng(0).standard_normal((200, 20))
    mapped = GFK(standardize=False).fit_transform(X, sample_domain=np.repeat([0, -1], 100))
    assert mapped.shape == (200, 20)
    assert not np.allclose(mapped @ mapped.T, X @ X.T, atol=0.1)
