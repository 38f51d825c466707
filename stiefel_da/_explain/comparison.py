"""Say from a few labelled target documents whether adapting helped."""

from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from stiefel_da._core.intervals import Z_95, design_effect
from stiefel_da._explain.score import Score, score

# An interval within this distance of zero shows that there is no difference worth having.
_NEGLIGIBLE = 0.02
#: A tie with the commonest class counts only if the labels rule out a lead of this size.
_USEFUL_LEAD = 0.1


class Verdict(str, Enum):
    """Whether adapting helped. Each member is also the string that says so."""

    HELPED = "adapting helped"
    HURT = "adapting hurt"
    MIXED = "adapting helped some classes and hurt others"
    NEGLIGIBLE = "adapting made little or no difference"
    UNDECIDED = "too few labels to tell"
    CONSTANT = "always naming the commonest class is as accurate"
    NO_SAMPLE = "these labels cannot tell, as they are no random sample"

    __str__ = str.__str__
    __repr__ = str.__repr__


@dataclass(frozen=True)
class Comparison:
    """The adapted and the unadapted model, scored on the same labelled documents.

    Attributes:
        n_labelled: The number of documents.
        adapted: The adapted model's accuracy, from 0 to 1.
        unadapted: The unadapted model's.
        interval: The 95% interval for their paired difference, by Bonett and Price's method.
            Copies of a text all count in the accuracies, but do not narrow the intervals.
        verdict: "adapting helped", "adapting hurt", "adapting helped some classes and hurt
            others", "adapting made little or no difference", "too few labels to tell", "always
            naming the commonest class is as accurate" or "these labels cannot tell, as they are no
            random sample". It weighs both accuracy and balanced accuracy.
        balanced_interval: The 95% interval for the difference in balanced accuracy.
        adapted_score: The adapted model's results in full.
        unadapted_score: The unadapted model's.
        same_labels: If the fit learned from target labels, a second comparison, with logistic
            regression that was given those labels too. It is the fairer one, so `verdict` and the
            printed summary come from it. Otherwise None.
    """

    n_labelled: int
    adapted: float
    unadapted: float
    interval: tuple[float, float]
    verdict: Verdict
    balanced_interval: tuple[float, float]
    adapted_score: Score = field(repr=False)
    unadapted_score: Score = field(repr=False)
    same_labels: "Comparison | None" = field(repr=False, default=None)

    @property
    def difference(self) -> float:
        """The adapted accuracy minus the unadapted."""
        return self.adapted - self.unadapted

    def __str__(self) -> str:
        fair = self.same_labels or self
        low, high = (100 * end for end in fair.interval)
        rival = "by logistic regression with the same labels" if self.same_labels else "without"
        interval = f" (95% interval {low:+.1f} to {high:+.1f})"
        return (
            f"{fair.adapted:.1%} correct with adapting, {fair.unadapted:.1%} {rival}: "
            f"{100 * fair.difference:+.1f} points"
        ) + ("" if self.verdict is Verdict.NO_SAMPLE else interval)


def compare(
    classes: np.ndarray,
    truth: np.ndarray,
    adapted: np.ndarray,
    unadapted: np.ndarray,
    same_labels: np.ndarray | None = None,
    is_sample: bool = True,
    originals: np.ndarray | None = None,
) -> Comparison:
    """Compare models by their probabilities for documents whose labels none learned from.

    `truth` holds each document's class, by position. `is_sample` is the caller's finding, since
    only it has the unlabelled documents to hold these against. Copies of one document have equal
    `originals`. By default there are none.
    """
    originals = np.arange(len(truth)) if originals is None else originals
    is_right = (adapted.argmax(axis=1) == truth).astype(int)
    gains, one_group = is_right - (unadapted.argmax(axis=1) == truth), np.zeros_like(truth)
    overall, balanced = (_difference(gains, groups, originals) for groups in (one_group, truth))
    constant = _difference(is_right - (truth == np.bincount(truth).argmax()), one_group, originals)
    verdict = _verdict(overall, balanced)
    has_no_lead = constant.estimate <= 0 and constant.interval[1] < _USEFUL_LEAD
    if not is_sample:
        verdict = Verdict.NO_SAMPLE
    elif has_no_lead and verdict is not Verdict.HURT:
        verdict = Verdict.CONSTANT
    elif verdict is Verdict.HELPED and not constant.is_significant:
        verdict = Verdict.UNDECIDED

    ours, theirs = (score(classes, truth, model, originals) for model in (adapted, unadapted))
    figures = len(truth), ours.accuracy, theirs.accuracy, overall.interval
    found = Comparison(*figures, verdict, balanced.interval, ours, theirs)
    if same_labels is None:
        return found
    fair = compare(classes, truth, adapted, same_labels, is_sample=is_sample, originals=originals)
    return replace(found, verdict=fair.verdict, same_labels=fair)


@dataclass(frozen=True)
class _Difference:
    estimate: float
    interval: tuple[float, float]
    is_significant: bool


def _difference(gains: np.ndarray, groups: np.ndarray, originals: np.ndarray) -> _Difference:
    """The mean over the groups of their mean gain, where each document's is 1, 0 or -1."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weighted = gains / (len(sizes) * sizes[groups])
    copies = design_effect(weighted, originals)
    won, lost = (np.bincount(groups, gains == sign) / copies for sign in (1, -1))

    # Wald's interval, after adding one document won and one lost, keeps its level in small samples.
    added = 1 / len(sizes)
    totals = sizes / copies + 2 * added
    gain, loss = (won + added) / totals, (lost + added) / totals
    centre = float(np.mean(gain - loss))
    variances = (gain + loss - (gain - loss) ** 2) / totals
    margin = Z_95 * float(np.sqrt(variances.sum())) / len(sizes)
    low, high = max(centre - margin, -1.0), min(centre + margin, 1.0)

    # A handful of documents can push the interval off zero, so a sign test must agree: McNemar's,
    # weighted, and with a continuity correction.
    estimate, correction = float(weighted.sum()), copies * np.abs(weighted).max()
    signs_agree = abs(estimate) - correction > Z_95 * np.sqrt(copies * weighted @ weighted)
    return _Difference(estimate, (low, high), bool(signs_agree and (low > 0 or high < 0)))


def _verdict(*measures: _Difference) -> Verdict:
    signs = {np.sign(measure.estimate) for measure in measures if measure.is_significant}
    if not signs:
        widest = max(abs(end) for measure in measures for end in measure.interval)
        return Verdict.NEGLIGIBLE if widest <= _NEGLIGIBLE else Verdict.UNDECIDED
    signs |= {np.sign(m.estimate) for m in measures if abs(m.estimate) > _NEGLIGIBLE}
    if len(signs) == 2:
        return Verdict.MIXED
    return Verdict.HELPED if signs == {1} else Verdict.HURT
