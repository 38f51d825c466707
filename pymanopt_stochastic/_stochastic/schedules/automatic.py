"""`step_size="auto"` for rules whose steps scale with the cost: a rate from the curvature."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from pymanopt_stochastic._stochastic.schedules.context import RunContext
from pymanopt_stochastic._stochastic.schedules.curvature import measure
from pymanopt_stochastic._stochastic.schedules.fixed import RobbinsMonro

#: The first rate, from the curvature and the gradient's norm.
FirstRate = Callable[[float, float], float]

_PROBES, _MAX_TRIES = 5, 50
_DELAY, _QUIET_DELAY, _NOISELESS_DELAY = 30, 100, 1000
_MIN_DAMPING = 0.2
# On an unbounded manifold the point may have to grow or shrink by orders of magnitude, and the
# curvature changes with it.
_MEASURE_AGAIN_AT = frozenset({4, 8, 16, 32, 64, 128, 256, 512, 1024})
_MAX_RISE = 3


def from_curvature(
    context: RunContext,
    step: int,
    current: Any,
    first_rate: FirstRate,
    *,
    momentum: float = 0.0,
    is_noisy: bool = True,
) -> RobbinsMonro:
    """`(2 / L) / (1 + t / 30)` for SGD, where L is the mean curvature of a few batches.

    L scales with the cost, so the steps do not. `is_noisy` says whether the rule's direction
    stays noisy at the optimum.
    """
    if current is None:
        # Where no batch has a gradient there is no scale to find.
        blind = RobbinsMonro(first_rate(1.0, 1.0), delay=_DELAY)
        return _measured(context, first_rate, is_noisy, context.is_warm) or blind
    if step not in _MEASURE_AGAIN_AT or context.geometry.is_bounded:
        return current
    fresh = _measured(context, first_rate, is_noisy, is_warm=False) or current
    # A flat patch is weak evidence, so the rate may fall at once but rises by stages.
    # It would magnify the older, longer gradients in a velocity too, so it waits for them to fade.
    rise = _MAX_RISE ** min((1 - momentum) * step / min(_MEASURE_AGAIN_AT), 1)
    return replace(fresh, initial=min(fresh.initial, rise * current.initial))


def _measured(
    context: RunContext, first_rate: FirstRate, is_noisy: bool, is_warm: bool
) -> RobbinsMonro | None:
    iterate, stepper = context.iterate(), context.stepper
    attempts = (
        (b, measure(stepper.probe(iterate, b))) for b in islice(context.batches(), _MAX_TRIES)
    )
    found = list(islice(((batch, *scales) for batch, scales in attempts if scales), _PROBES))
    if not found:
        return None
    used, curvatures, norms = zip(*found, strict=True)
    rate = first_rate(float(np.mean(curvatures)), float(np.mean(norms)))
    if not is_noisy and not context.geometry.is_bounded:
        # No noise is left to quell, and the rate was measured with a margin for stability.
        return RobbinsMonro(rate, delay=_NOISELESS_DELAY)
    if len(used) == 1:
        return RobbinsMonro(rate, delay=_DELAY)

    # The mean cosine between two batches' gradients is the share of |g|² that is signal.
    overlap = (stepper.summed_gradient_norm(iterate, used) / math.hypot(*norms)) ** 2 - 1
    signal = min(overlap / (len(used) - 1), 0.999)
    # The less noise there is, the later the rate needs to fall.
    delay = min(max(5 * signal / (1 - signal), _DELAY), _QUIET_DELAY)
    # At a good start the gradients cancel, and the first, longest steps would only add noise.
    # Damping begins the same schedule further along.
    damping = min(max(4 * signal, _MIN_DAMPING), 1.0) if is_warm else 1.0
    return RobbinsMonro(rate * damping, delay=delay / damping)
