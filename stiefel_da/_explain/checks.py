"""The evidence of how good the predictions are, for the report and the command's summary."""

from dataclasses import dataclass
from typing import Any

from stiefel_da._classifier.fallback import MIN_TARGET
from stiefel_da._core.wording import listed
from stiefel_da._explain.comparison import Comparison, Verdict
from stiefel_da._explain.explanation import Explanation
from stiefel_da._explain.score import Score

#: A class of at least so many labelled documents, with at most this recall, is almost never found.
_ENOUGH, _SELDOM = 4, 0.2


@dataclass(frozen=True)
class Check:
    """The score of the model that makes the predictions, on one set of labelled documents."""

    score: Score
    n_labelled: int
    is_cross_validated: bool
    #: None on labels kept aside if the fit kept the unadapted model: there is no other to compare.
    comparison: Comparison | None
    #: Whether the predictions are the adapted model's, and the unadapted one's would be better.
    prefers_unadapted: bool
    #: Whether the score holds for the whole target, and so has an interval.
    is_sample: bool
    #: The classes that are scored, but that no training row has.
    unlearned: list[Any]

    @property
    def lost_to_regression(self) -> bool:
        """Whether adapting hurt, but the unadapted model is no way out."""
        found = self.comparison
        return bool(
            found and found.same_labels and found.verdict is Verdict.HURT and found.difference >= 0
        )

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the model, each with what to do about it."""
        found = []
        if self.comparison and self.lost_to_regression:
            found.append(
                "Logistic regression with the same labels did better, but the unadapted model did "
                f"not: it scores {self.comparison.unadapted:.1%}. Label more rows: with enough "
                "labels, the model moves toward that regression."
            )
        if self.unlearned:
            found.append(
                f"No training row has the class {listed(self.unlearned, 5)}, so it is never "
                "predicted. Label some rows with it, and give them as --labels."
            )
        sizes = dict(zip(self.score.classes, map(sum, self.score.confusion), strict=True))
        if missed := {
            label: recall
            for label, recall in self.score.recall.items()
            if recall <= _SELDOM and sizes[label] >= _ENOUGH and label not in self.unlearned
        }:
            found.append(
                f"The model almost never finds {listed(missed, 5)}: recall is at most "
                f"{max(missed.values()):.0%}. To find more of a rare class, adapt with --balanced."
            )
        return found


def is_too_small(found: Explanation) -> bool:
    """Whether the target is too small to adapt to, or to cross-validate on."""
    return found.n_target < MIN_TARGET


def is_labels_alone(found: Explanation) -> bool:
    """Whether the model is logistic regression on both domains' labels, for want of more text."""
    return is_too_small(found) and found.is_adapted and found.n_labelled > 0


def model_name(found: Explanation) -> str:
    """What to call the model that makes the predictions."""
    if is_labels_alone(found):
        return "the regression"
    return "the adapted model" if found.is_adapted else "the unadapted model"


def checks(found: Explanation, held_out: Comparison | None) -> list[Check]:
    """On labels kept aside and by cross-validation, as far as there are any. The best first."""

    def check(comparison: Comparison) -> Check:
        is_own = comparison == found.comparison
        is_discarded = is_own and not found.is_adapted
        is_behind = not comparison.same_labels or comparison.difference < 0
        return Check(
            comparison.unadapted_score if is_discarded else comparison.adapted_score,
            comparison.n_labelled,
            is_own,
            comparison if is_own or found.is_adapted else None,
            found.is_adapted and comparison.verdict is Verdict.HURT and is_behind,
            comparison.verdict is not Verdict.NO_SAMPLE,
            [c for c in comparison.adapted_score.classes if c not in found.source_balance],
        )

    distinct = dict.fromkeys(filter(None, [held_out, found.comparison]))
    return sorted(map(check, distinct), key=lambda check: (not check.is_sample, -check.n_labelled))
