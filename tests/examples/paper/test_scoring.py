import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from examples.paper.scoring import ORACLE, SOURCE, Predictions, classify, tuned_accuracy
from examples.paper.tables import Difference


@pytest.mark.parametrize("gammas", [(2.0,), ()], ids=["rbf", "linear"])
def test_precomputed_kernels_give_the_plain_svm(gammas):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 3))
    source, target = rows[:120], rows[120:]
    labels = (source[:, 0] + rng.normal(size=120) > 0).astype(int)
    weights = np.maximum(rng.normal(1, 1, 120), 0)
    unit = cdist(source, source, "sqeuclidean").mean()
    svm = SVC(C=3, gamma=2 / unit) if gammas else SVC(C=3 * 0.2 / unit, kernel="linear")

    predictions = classify(rows, labels, gammas, [3.0], weights)
    assert_array_equal(predictions.by_setting[0], svm.fit(source, labels, weights).predict(target))
    train = np.arange(120) % 4 > 0
    svm.fit(source[train], labels[train], weights[train])
    held_out = svm.score(source[~train], labels[~train], weights[~train])
    assert predictions.source_accuracy[0] == pytest.approx(held_out)
    assert_array_equal(
        predictions.nearest, KNeighborsClassifier(1).fit(source, labels).predict(target)
    )


def test_only_the_oracle_reads_the_answers():
    predictions = Predictions(np.array([[0, 0], [1, 1]]), np.array([0.9, 0.6]), np.zeros(2))
    assert_array_equal(predictions.chosen(SOURCE, None), [0, 0])
    assert_array_equal(predictions.chosen(ORACLE, np.ones(2)), [1, 1])


def test_tuning_chooses_on_a_tenth_and_scores_on_the_rest():
    lucky = Predictions.final(np.repeat([1, 0, 1], [2, 9, 9]))
    good = Predictions.final(np.repeat([0, 1], [2, 18]))
    assert tuned_accuracy([good, lucky], SOURCE, np.ones(20)) == 50


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ([[3.0, 5.0]], "+4.0 ± 2.0 win"),
        ([[-3.0, -5.0]], "-4.0 ± 2.0 loss"),
        ([[-1.0, 5.0]], "+2.0 ± 6.0 tie"),
        ([[-1.0, -1.0], [1.0, 1.0], [3.0, 3.0]], "+1.0 ± 2.0 tie"),
    ],
)
def test_a_difference_inside_the_spread_of_tasks_or_seeds_is_a_tie(first, expected):
    assert str(Difference.between(np.array(first), np.zeros((1, 2)))) == expected
