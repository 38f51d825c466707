import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, minimize
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from stiefel_da.baselines import KMM


def gaussian_shift(n_source, n_target):
    """From N(0, 1) to N(0.5, 0.6²), with the true ratio of the densities at each source row."""
    rng = np.random.default_rng(0)
    source, target = rng.normal(0, 1, n_source), rng.normal(0.5, 0.6, n_target)
    ratio = norm.pdf(source, 0.5, 0.6) / norm.pdf(source)
    return np.r_[source, target][:, None], np.repeat([0, -1], [n_source, n_target]), ratio


def test_recovers_known_importance_weights():
    X, sample_domain, ratio = gaussian_shift(400, 2000)
    weights = KMM().fit(X, sample_domain=sample_domain).weights_
    assert np.corrcoef(weights, ratio)[0, 1] > 0.99
    assert np.abs(weights - ratio).mean() < 0.1


def test_agrees_with_skada(shifted):
    skada = pytest.importorskip("skada")
    X, _, sample_domain = shifted
    ours = KMM(tol=1e-7).fit(X, sample_domain=sample_domain)
    theirs = skada.KMMReweightAdapter(gamma=0.5 / ours.bandwidth_**2, solver="scipy", tol=1e-12)
    assert_allclose(
        ours.weights_, theirs.fit(X, sample_domain=sample_domain).source_weights_, atol=1e-3
    )


@pytest.mark.parametrize(("max_weight", "slack"), [(1.5, 0.0), (2.0, 0.05), (1.0, 0.0)])
def test_tight_constraints_give_the_quadratic_programs_solution(shifted, max_weight, slack):
    X, _, sample_domain = shifted
    source, target = X[sample_domain >= 0], X[sample_domain < 0]
    kernel = rbf_kernel(source, gamma=1 / 32)
    kappa = len(source) * rbf_kernel(source, target, gamma=1 / 32).mean(axis=1)
    expected = minimize(
        lambda weights: (
            weights @ kernel @ weights / 2 - kappa @ weights,
            kernel @ weights - kappa,
        ),
        np.ones(len(source)),
        jac=True,
        method="SLSQP",
        bounds=[(0, max_weight)] * len(source),
        constraints=LinearConstraint(np.full(len(source), 1 / len(source)), 1 - slack, 1 + slack),
        tol=1e-12,
    ).x
    kmm = KMM(bandwidth=4.0, max_weight=max_weight, slack=slack, tol=1e-7)
    assert_allclose(kmm.fit(X, sample_domain=sample_domain).weights_, expected, atol=1e-4)


def test_warns_when_it_runs_out_of_steps(shifted):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        KMM(max_iter=2).fit(shifted[0], sample_domain=shifted[2])
