"""The schedule behind ``step_size="auto"``."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from ._batches import Batch
from ._curvature import measure
from ._geometry import Geometry
from ._rule import Rule
from ._schedules import RobbinsMonro
from ._steppers import Stepper

_PROBES = 5
_MAX_TRIES = 50
_DELAY, _LONGEST_DELAY = 30, 100
_MIN_DAMPING = 0.2


def automatic_schedule(
    rule: Rule, geometry: Geometry, stepper: Stepper, batches: Iterator[Batch], *, may_be_good: bool
) -> RobbinsMonro:
    """``(2 / L) / (1 + t / 30)`` for SGD, where L is the mean curvature of a few batches.

    L scales with the cost, so the steps do not. Where no batch has a gradient, there is no scale
    to find, and L is 1.

    How far the batches' gradients agree then adjusts the schedule. The decay is there to quell
    noise, so with hardly any it is up to three times slower. At a start that is already good the
    gradients cancel, and the first, longest steps would only add noise; the schedule then begins
    further along, by up to 120 steps.
    """
    attempts = ((batch, measure(stepper.probe(batch))) for batch in islice(batches, _MAX_TRIES))
    found = list(islice(((batch, *scales) for batch, scales in attempts if scales), _PROBES))
    if not found:
        return RobbinsMonro(rule.automatic_rate(geometry, 1.0, 1.0), delay=_DELAY)
    used, curvatures, norms = zip(*found, strict=True)
    rate = rule.automatic_rate(geometry, float(np.mean(curvatures)), float(np.mean(norms)))

    if len(used) == 1:
        return RobbinsMonro(rate, delay=_DELAY)

    # The mean cosine between two batches' gradients is the share of |g|² that is signal.
    overlap = (stepper.summed_gradient_norm(list(used)) / math.hypot(*norms)) ** 2 - 1
    signal = min(overlap / (len(used) - 1), 0.999)
    delay = min(max(5 * signal / (1 - signal), _DELAY), _LONGEST_DELAY)
    damping = min(max(4 * signal, _MIN_DAMPING), 1.0) if may_be_good else 1.0
    return RobbinsMonro(rate * damping, delay=delay / damping)
