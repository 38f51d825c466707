import numpy as np
import pytest
from numpy.testing import assert_allclose
from pymanopt.manifolds import Grassmann
from pymanopt.optimizers import ConjugateGradient

from stiefel_da import AdaptationProblem
from stiefel_da.baselines import GrassmannProjection
from stiefel_da.baselines._grassmann import GeodesicGrassmann


@pytest.mark.parametrize("rank", [0, 2, 5])
@pytest.mark.parametrize("length", [1e-3, 1.0, 20.0])
def test_a_step_is_pymanopts_exponential_map(rank, length):
    rng = np.random.default_rng(0)
    point = np.linalg.qr(rng.normal(size=(30, 5)))[0]
    direction = length * rng.normal(size=(30, rank)) @ rng.normal(size=(rank, 5))
    tangent_vector = Grassmann(30, 5).projection(point, direction)
    expected = Grassmann(30, 5).exp(point, tangent_vector)
    moved = GeodesicGrassmann(30, 5).retraction(point, tangent_vector)
    assert_allclose(moved @ moved.T, expected @ expected.T, atol=1e-9)


def test_a_random_start_reaches_the_optimum_of_the_papers_cost(shifted):
    X, _, sample_domain = shifted
    fitted = GrassmannProjection(3, init="random", random_state=0).fit(
        X, sample_domain=sample_domain
    )
    problem = AdaptationProblem(X[sample_domain >= 0], X[sample_domain < 0], 3)
    best = ConjugateGradient(verbosity=0).run(problem, initial_point=np.eye(16, 3)).cost
    assert fitted.cost_ == pytest.approx(problem.cost(fitted.components_.T))
    assert fitted.cost_ == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_many_large_steps_stay_orthonormal(shifted, dtype):
    X, _, sample_domain = shifted
    projection = GrassmannProjection(
        3, variance_weight=0.0, step_size=1.0, batch_size=1, max_iter=1000, random_state=0
    )
    components = projection.partial_fit(X.astype(dtype), sample_domain=sample_domain).components_
    assert_allclose(components @ components.T, np.eye(3), atol=1e4 * np.finfo(dtype).eps)
