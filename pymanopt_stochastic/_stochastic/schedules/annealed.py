"""`step_size="auto"` for a rule whose rate is in radians, and so needs no scale from the cost."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from pymanopt_stochastic._problem.streams import Sampler, Stream
from pymanopt_stochastic._stochastic.schedules.context import RunContext
from pymanopt_stochastic._stochastic.schedules.fixed import (
    FiniteSchedule,
    RobbinsMonro,
    Schedule,
    is_finished,
)

#: The rate of the first step from a random point, and the steps until it begins to fall.
FIRST_RATE, DELAY = 1.0, 3
#: On a stream the rate falls like 1 / t, after this many steps.
STREAM_DELAY = 10
#: From a good start the rate begins low, and doubles in this many steps.
DOUBLING_STEPS = 50
#: Whether a start is good shows in a few trial steps at this rate.
_TRIAL_RATE, _TRIALS, _LOWEST_RATE = 0.01, 3, 1e-5


@dataclass(frozen=True)
class Annealed(FiniteSchedule):
    """`FIRST_RATE (1 + t / DELAY) ** -1/2`, times a factor that falls to 0 at `end`.

    It is no higher than a ceiling, which is `ceiling` at `begin` and then doubles steadily.

    Examples:
        >>> [round(Annealed(0, 18, ceiling=1.0)(t), 4) for t in (0, 9, 18)]
        [1.0, 0.125, 0.0]
    """

    begin: int
    end: float
    ceiling: float
    satisfies_robbins_monro: ClassVar[bool] = False

    def __call__(self, step: int) -> float:
        done = step - self.begin
        ceiling = self.ceiling * 2 ** min(done / DOUBLING_STEPS, 64)
        remaining = max(1 - done / max(self.end - self.begin, 1), 0)
        return min(FIRST_RATE / math.sqrt(1 + step / DELAY), ceiling) * remaining**2

    def cut_short(self, step: int) -> "Annealed":
        """A schedule that goes on from this step's rate, and ends within as many steps again."""
        return Annealed(step, min(self.end, 2 * step - self.begin), self(step))


def in_radians(context: RunContext, step: int, current: Schedule | None) -> Schedule:
    """Anneal over the steps of the run, or follow Robbins and Monro where it has no known end."""
    if current is not None and not is_finished(current, step):
        return current
    ceiling = _way_to_go(context) if context.is_warm else FIRST_RATE
    is_endless = context.source.may_end or context.end == math.inf
    # Robbins-Monro never rises from a low start, and a start may be fitted to the one sample.
    if is_endless or isinstance(context.source, Sampler | Stream):
        ceiling = max(ceiling, _TRIAL_RATE)
    if is_endless:  # The same schedule, begun further along.
        return RobbinsMonro(ceiling, delay=STREAM_DELAY * FIRST_RATE / ceiling)
    return Annealed(step, context.end, ceiling)


def _way_to_go(context: RunContext) -> float:
    """The rate at which a step would end at the lowest cost on its line, by a parabola.

    That is short near an optimum. At a random point the cost is hardly curved, and it is long.
    """
    here, fall, bend = context.cost(context.iterate()), 0.0, 0.0
    # The first seed's batches are the monitored rows, on which any step of theirs would gain.
    for batch in islice(context.batches(seed=1), _TRIALS):
        try:
            ahead, behind = (context.trial(batch, rate) for rate in (_TRIAL_RATE, -_TRIAL_RATE))
        except FloatingPointError:
            return _LOWEST_RATE
        fall, bend = fall + (behind - ahead) / 2 * _TRIAL_RATE, bend + ahead + behind - 2 * here
        if fall > FIRST_RATE * abs(bend):  # One batch is enough to tell a random point.
            break
    return FIRST_RATE if abs(fall) >= FIRST_RATE * bend else max(_LOWEST_RATE, abs(fall) / bend)
