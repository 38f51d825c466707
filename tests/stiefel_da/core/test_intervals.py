import numpy as np
import pytest

from stiefel_da._core.intervals import could_be_random


@pytest.mark.parametrize("chosen", ["mistakes", "doubtful"])
def test_labels_on_the_hard_rows_of_both_classes_are_no_random_sample(chosen):
    rng = np.random.default_rng(0)
    truth = np.arange(800) % 2
    odds = 2 * truth - 1 + rng.standard_normal(800)
    is_chosen = (odds > 0) != truth if chosen == "mistakes" else abs(odds) < 0.3
    scores = np.outer(odds, [-1, 1])
    assert not could_be_random(scores, np.where(is_chosen, truth, -1))
    assert could_be_random(scores, np.where(rng.permutation(is_chosen), truth, -1))
