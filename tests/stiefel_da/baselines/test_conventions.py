"""What all the baselines promise alike."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from stiefel_da.baselines import GFK, JDA, KMM, TCA, GrassmannProjection

GRASSMANN = GrassmannProjection(2, max_iter=5, random_state=0)
BASELINES = [KMM(), TCA(2), TCA(2, kernel="rbf"), GFK(2), JDA(2), GRASSMANN]
each_baseline = pytest.mark.parametrize("baseline", BASELINES, ids=repr)


def outcome(baseline, X, y, sample_domain):
    fitted = clone(baseline).fit(X, y, sample_domain=sample_domain)
    return fitted.weights_ if isinstance(fitted, KMM) else fitted.transform(X)


@pytest.mark.filterwarnings("ignore:.*sample_domain")
@parametrize_with_checks([KMM(), TCA(), GFK(), JDA(max_iter=2), GrassmannProjection(max_iter=2)])
def test_estimator_checks(estimator, check):
    check(estimator)


@each_baseline
def test_a_refused_refit_keeps_the_number_of_features(shifted, baseline):
    X, y, sample_domain = shifted
    fitted = clone(baseline).fit(X, y, sample_domain=sample_domain)
    with pytest.raises(ValueError, match="sample_domain"):
        fitted.fit(X[:, 1:], y, sample_domain=sample_domain[1:])
    assert fitted.n_features_in_ == X.shape[1]


@each_baseline
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.coo_matrix])
def test_sparse_rows_give_the_dense_result(shifted, baseline, container):
    X, y, sample_domain = shifted
    expected = outcome(baseline, *shifted)
    assert_allclose(outcome(baseline, container(X), y, sample_domain), expected, atol=1e-6)


@each_baseline
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix])
def test_entries_stored_in_parts_count_as_their_sum(shifted, baseline, container):
    X, y, sample_domain = shifted
    whole = container(X)
    parts = np.outer(whole.data, [0.25, 0.75]).ravel()
    split = container((parts, whole.indices.repeat(2), 2 * whole.indptr), shape=X.shape)
    expected = outcome(baseline, *shifted)
    assert_allclose(outcome(baseline, split, y, sample_domain), expected, atol=1e-6)
    assert split.nnz == 2 * whole.nnz


@each_baseline
@pytest.mark.parametrize("container", [sparse.csr_array, np.array])
def test_pandas_output_changes_no_number(shifted, baseline, container):
    X, y, sample_domain = shifted
    with config_context(transform_output="pandas"):
        result = outcome(baseline, container(X), y, sample_domain)
    assert isinstance(baseline, KMM) or hasattr(result, "columns")
    assert_allclose(result, outcome(baseline, *shifted), atol=1e-6)


@each_baseline
def test_target_labels_are_not_read_and_no_argument_changes(shifted, baseline):
    X, y, sample_domain = shifted
    names = np.array(["a", "b", "c"], dtype=object)[y]
    names[sample_domain < 0] = None
    for array in (X, names, sample_domain):
        array.flags.writeable = False
    assert_array_equal(outcome(baseline, X, names, sample_domain), outcome(baseline, *shifted))


@each_baseline
def test_empty_rows_empty_columns_and_copies_are_ordinary(shifted, baseline):
    X, y, sample_domain = shifted
    X[:5], X[:, :3], X[10:20] = 0, 0, X[20]
    for rows in (X, np.zeros_like(X), np.ones_like(X)):
        assert np.isfinite(outcome(baseline, sparse.csr_array(rows), y, sample_domain)).all()


@each_baseline
def test_a_fit_that_adapts_survives_pickling_and_depends_on_the_target(shifted, baseline):
    """scikit-learn's checks pass no `sample_domain`, so none of their fits adapts."""
    X, y, sample_domain = shifted
    fitted = clone(baseline).fit(X[::-1], y[::-1], sample_domain=sample_domain)
    fitted = pickle.loads(pickle.dumps(fitted.fit(X, y, sample_domain=sample_domain)))
    result = fitted.weights_ if isinstance(fitted, KMM) else fitted.transform(X)
    assert_allclose(result, outcome(baseline, *shifted), atol=1e-9)
    other_split = np.random.default_rng(0).permutation(sample_domain)
    assert not np.allclose(result, outcome(baseline, X, y, other_split), atol=1e-4)


@each_baseline
def test_no_sample_domain_warns(shifted, baseline):
    with pytest.warns(UserWarning, match="sample_domain"):
        outcome(baseline, *shifted[:2], None)


@pytest.mark.parametrize(
    ("baseline", "size"),
    [
        (KMM(), "184,000 by 184,000 matrix of 252 GiB"),
        (TCA(2, kernel="rbf"), "368,000 by 368,000 matrix of 1,009 GiB"),
        (JDA(2, kernel="rbf"), "368,000 by 368,000 matrix of 1,009 GiB"),
        (TCA(1000), "1,000,000 by 2,001 matrix of 14.9 GiB"),
        (GrassmannProjection(1000), "1,000,000 by 1,000 matrix of 7.45 GiB"),
        (GFK(1000), "1,000,000 by 2,001 matrix of 14.9 GiB"),
    ],
    ids=repr,
)
def test_a_matrix_too_large_is_refused_with_its_size(baseline, size):
    rows = np.arange(368_000)
    with pytest.raises(ValueError, match=size):
        baseline.fit(
            sparse.eye(368_000, 1_000_000, format="csr"), rows % 3, sample_domain=-(rows % 2)
        )


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        (TCA(17), "n_components is 17.*16 or fewer"),
        (GFK(17), "n_components is 17.*16 or fewer"),
        (TCA(2.5), "n_components.*2.5"),
        (TCA(kernel="cubic"), "kernel 'cubic'"),
        (TCA(regularization=0), "regularization.*0"),
        (JDA(max_iter=0), "max_iter.*0"),
        (KMM(bandwidth="mean"), "bandwidth.*'mean'"),
        (KMM(max_weight=0.5), "max_weight is 0.5"),
        (KMM(slack=-1), "slack.*-1"),
    ],
    ids=repr,
)
def test_bad_settings_are_refused(shifted, baseline, message):
    with pytest.raises(ValueError, match=message):
        outcome(baseline, *shifted)
