"""How far a measured share can be trusted."""

import numpy as np
from scipy.special import log_softmax
from scipy.stats import mannwhitneyu, norm, rankdata

Z_95 = float(norm.ppf(0.975))
#: How often a random sample is taken for a chosen one. Labels of one class are suspect already.
_FALSE_ALARMS, _OF_ONE_CLASS = 0.001, 0.01
#: The mean rank of one of two even classes, less a half, under a model whose AUC is 0.9.
_RANK_OF_A_CLASS = 0.2


def wilson_interval(right: int, count: int, design_effect: float = 1.0) -> tuple[float, float]:
    """The 95% interval for a share, where `design_effect` rows are worth one independent row."""
    share, pull = right / count, Z_95**2 * design_effect / count
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * margin) / (1 + pull) for side in (-1, 1))
    return 0.0 if right == 0 else float(low), 1.0 if right == count else float(high)


def design_effect(values: np.ndarray, originals: np.ndarray) -> float:
    """How many times copies inflate the variance of a mean. Copies have equal `originals`.

    It is the cluster-robust variance over the plain one. That cannot see copies whose value is
    the mean, so the rows never count for more than the distinct ones among them.
    """
    residuals = values - values.mean()
    totals = np.bincount(np.unique(originals, return_inverse=True)[1], residuals)
    return max(float(totals @ totals / (residuals @ residuals or 1)), len(values) / len(totals))


def are_of_one_class(labels: np.ndarray) -> bool:
    """Five such labels or more may be all that someone marked, and say nothing of other classes."""
    return len(labels) >= 5 and not np.ptp(labels)


def could_be_random(scores: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the rows with a label, not -1, rank like the others by scores made without it.

    The best class's score is ranked too, since mistakes and doubtful rows lie between the classes.
    """
    is_known, scores = labels >= 0, log_softmax(scores, axis=1)
    if is_known.all() or not is_known.any():
        return True
    classes = np.unique(labels[is_known])
    if len(classes) > 1:
        ranked = np.column_stack([scores, scores.max(axis=1)])
        chances = mannwhitneyu(ranked[is_known], ranked[~is_known]).pvalue
        return bool(chances.min() > _FALSE_ALARMS / len(chances))
    # A few labels pass any test for a difference. Those of one class would give it the whole
    # target, so they must also show that they do not rank as one class among others does.
    lead = (rankdata(scores[:, classes[0]])[is_known].mean() - 0.5) / len(scores) - 0.5
    margin = norm.isf(_OF_ONE_CLASS) * np.sqrt((1 / is_known.sum() - 1 / len(scores)) / 12)
    is_shown = abs(lead) + margin < _RANK_OF_A_CLASS
    return bool(lead < margin and (is_shown or not are_of_one_class(labels[is_known])))
