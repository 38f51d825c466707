"""The evidence of how good the predictions are, for the report and the command's summary."""

from dataclasses import dataclass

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

    @property
    def warning(self) -> str:
        """A sentence on the classes that the model almost never finds, if there are any."""
        sizes = dict(zip(self.score.classes, map(sum, self.score.confusion), strict=True))
        missed = {
            c: r for c, r in self.score.recall.items() if r <= _SELDOM and sizes[c] >= _ENOUGH
        }
        if not missed:
            return ""
        return (
            f"The model almost never finds {listed(missed, 5)}: recall is at most "
            f"{max(missed.values()):.0%}. To find more of a rare class, adapt with --balanced."
        )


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
        )

    distinct = dict.fromkeys(filter(None, [held_out, found.comparison]))
    return sorted(map(check, distinct), key=lambda check: (not check.is_sample, -check.n_labelled))
