"""How far a measured share can be trusted."""

import numpy as np
from scipy.special import log_softmax
from scipy.stats import binomtest, mannwhitneyu

#: How often a random sample is taken for a chosen one. Labels of one class are suspect already.
_FALSE_ALARMS, _OF_ONE_CLASS = 0.001, 0.01


def wilson_interval(right: int, count: int) -> tuple[float, float]:
    """The 95% interval for a share."""
    low, high = binomtest(right, count).proportion_ci(method="wilson")
    return float(low), float(high)


def are_of_one_class(labels: np.ndarray) -> bool:
    """Five such labels or more may be all that someone marked, and say nothing of other classes."""
    return len(labels) >= 5 and not np.ptp(labels)


def could_be_random(scores: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the rows with a label, not -1, rank like the others by scores made without it."""
    is_known, scores = labels >= 0, log_softmax(scores, axis=1)
    if is_known.all() or not is_known.any():
        return True
    ours, others, classes = scores[is_known], scores[~is_known], np.unique(labels[is_known])
    if len(classes) == 1:
        return bool(
            mannwhitneyu(ours, others, alternative="greater")[1][classes[0]] > _OF_ONE_CLASS
        )
    return bool(mannwhitneyu(ours, others).pvalue.min() > _FALSE_ALARMS / scores.shape[1])
