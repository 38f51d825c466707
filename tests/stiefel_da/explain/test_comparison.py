import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from stiefel_da._core.intervals import wilson_interval
from stiefel_da._explain.comparison import compare
from stiefel_da._explain.score import score


def outcome(*by_class):
    """For each class, how many both models got right, only the adapted, only the other, neither."""
    truth = np.repeat(np.arange(len(by_class)), np.sum(by_class, axis=1))
    adapted, unadapted = (
        np.eye(2)[np.where(np.repeat(right * len(by_class), np.ravel(by_class)), truth, 1 - truth)]
        for right in ([1, 1, 0, 0], [1, 0, 1, 0])
    )
    return compare(np.array(["common", "rare"]), truth, adapted, unadapted)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ([(70, 15, 5, 10)] * 2, "adapting helped"),
        ([(70, 5, 15, 10)] * 2, "adapting hurt"),
        ([(800, 25, 25, 150)] * 2, "adapting made little or no difference"),
        ([(7, 2, 0, 1), (7, 1, 1, 1)], "too few labels to tell"),
        ([(20, 3, 0, 0), (20, 2, 0, 0)], "too few labels to tell"),
        ([(20, 3, 0, 0), (20, 3, 0, 0)], "adapting helped"),
        ([(1, 0, 0, 0)], "too few labels to tell"),
        ([(140, 30, 10, 20)], "always naming the commonest class is as accurate"),
        # Calling more of everything "common" raises accuracy, and loses some of the rare class.
        ([(700, 200, 0, 0), (30, 0, 60, 10)], "adapting helped some classes and hurt others"),
        ([(700, 200, 0, 0), (0, 0, 80, 20)], "always naming the commonest class is as accurate"),
        ([(500, 300, 0, 100), (30, 20, 0, 50)], "always naming the commonest class is as accurate"),
        # Accuracy stands still while the rare class is found, or lost.
        ([(850, 0, 50, 0), (40, 50, 0, 10)], "adapting helped"),
        ([(850, 50, 0, 0), (20, 0, 50, 30)], "adapting hurt"),
        # Found, but the lead over always saying "common" may be chance.
        ([(850, 0, 50, 0), (20, 50, 0, 30)], "too few labels to tell"),
    ],
)
def test_verdicts(counts, verdict):
    assert outcome(*counts).verdict == verdict


def test_adapting_gets_no_credit_for_the_labels():
    truth = np.arange(200) % 2
    good, poor = (np.eye(2)[truth ^ (np.arange(200) < wrong)] for wrong in (20, 80))
    assert compare(np.arange(2), truth, good, poor).verdict == "adapting helped"
    fair = compare(np.arange(2), truth, good, poor, same_labels=good)
    assert (fair.verdict, fair.unadapted) == ("adapting made little or no difference", 0.6)
    assert "90.0% by logistic regression with the same labels: +0.0 points" in str(fair)


def test_accuracies():
    result = outcome((140, 30, 10, 20))
    assert (result.n_labelled, result.adapted, result.unadapted) == (200, 0.85, 0.75)
    assert result.difference == pytest.approx(0.1)


@pytest.mark.parametrize("size", [20, 300])
def test_intervals_cover_the_true_differences(size):
    rng = np.random.default_rng(0)
    shares = np.array([[0.7, 0.12, 0.06, 0.12], [0.4, 0.1, 0.3, 0.2]])
    results = [outcome(*rng.multinomial([size, size // 4], shares)) for _ in range(400)]
    for name, truth in ("interval", 0.8 * 0.06 - 0.2 * 0.2), ("balanced_interval", -0.07):
        intervals = np.array([getattr(result, name) for result in results])
        assert 0.92 <= np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) <= 0.995


def test_a_score_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([1, 1, 1], 4000)
    truth = (rng.random((4000, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    predicted = probabilities.argmax(axis=1)
    padded = np.pad(probabilities, ((0, 0), (0, 1)))
    found = score(np.array(list("abcd")), truth, padded, originals=np.arange(4000))
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, predicted)
    assert found.precision == pytest.approx(dict(zip("abc", precision, strict=True)))
    assert found.recall == pytest.approx(dict(zip("abc", recall, strict=True)))
    assert found.balanced_accuracy == pytest.approx(recall.mean())
    np.testing.assert_array_equal(
        found.confusion, metrics.confusion_matrix(truth, predicted, labels=range(4))
    )
    # The labels were drawn from the probabilities, which are therefore calibrated.
    confidence, right, size = np.transpose(found.calibration)
    assert size.tolist() == [500] * 8
    np.testing.assert_allclose(right / size, confidence, atol=0.05)


def test_wilsons_interval():
    assert wilson_interval(90, 100) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    for right, count in (0, 1), (1, 1), (0, 7), (3, 7), (7, 7):
        expected = binomtest(right, count).proportion_ci(method="wilson")
        assert wilson_interval(right, count) == pytest.approx(tuple(expected))


def test_intervals_keep_their_level_where_some_documents_have_many_copies():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        originals = np.repeat(np.arange(300), np.where(np.arange(300) < 40, 20, 1))
        truth = rng.integers(2, size=300)
        models = (np.eye(2)[truth ^ (rng.random(300) < errors)] for errors in (0.2, 0.3))
        found = compare(
            np.arange(2), truth[originals], *(m[originals] for m in models), originals=originals
        )
        wanted = [(found.interval, 0.1), (found.adapted_score.interval, 0.8)]
        covered.append([low <= true <= high for (low, high), true in wanted])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("is_sample", [True, False])
def test_labels_of_one_class_are_a_sample_if_the_fit_took_them_for_one(is_sample):
    truth = np.zeros(100, int)
    found = compare(np.arange(2), truth, *[np.eye(2)[truth]] * 2, is_sample=is_sample)
    assert ("no random sample" not in found.verdict) == is_sample


@pytest.mark.parametrize("count", [3, 9])
def test_a_tie_with_the_commonest_class_on_a_few_labels_tells_nothing(count):
    truth, guesses = np.resize([0, 0, 1], count), np.eye(2)[np.resize([0, 1, 1], count)]
    assert compare(np.arange(2), truth, guesses, guesses).verdict == "too few labels to tell"
