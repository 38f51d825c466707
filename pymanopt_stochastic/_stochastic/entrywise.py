"""AdaptiveSGD's direction for a free array x, whose entries may each be in a unit of their own.

Each entry has a size of late s, and its gradient g has a running root mean square r and standard
deviation d. The direction is

    RELATIVE_RATE (pace g / r + excess x),        pace = min(rms(s d) / d, max(s, rms(s)))

At one pace for all, the noise of the steepest entry would hide the others' gradients. But `s d` is
in the unit of the cost, so `rms(s d) / d` is the array's size in the entry's own unit. r would not
serve for that, since it is also large where an entry has far to go. The second bound holds back an
entry that has almost no gradient.

The pace grows with the point, so noise feeds on itself, and entrywise steps undo little of an error
that is spread over correlated entries. So a point that is too large also shrinks as a whole. That
shows in the slope `⟨g, x⟩`, which for a convex cost f is at least `f(x) - f(0)`. The excess is the
share of the slope's mean square that is due to a positive mean. At a minimum the mean is 0.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from pymanopt_stochastic._arrays import Array, at_least, dot, hypot, namespace
from pymanopt_stochastic._geometry.trees import divided, norms
from pymanopt_stochastic._sparse.moments import FORGETTING

#: A factor that is not compact changes by this share of its own size, for each radian.
RELATIVE_RATE = 0.3
#: The share of its size that such a factor remembers, so that it can pass through zero.
SIZE_DECAY = 0.998

#: The absolute value of each entry, or one length for several entries that share a unit.
SizeOf = Callable[[Any], Any]


class Running(NamedTuple):
    """A running mean and standard deviation."""

    mean: Any = 0.0
    deviation: Any = 0.0

    def updated(self, newest: Any, share: float, size_of: SizeOf) -> "Running":
        change = newest - self.mean
        deviation = hypot(self.deviation, math.sqrt(share) * size_of(change))
        return Running(self.mean + share * change, math.sqrt(1 - share) * deviation)

    def root_mean_square(self, size_of: SizeOf) -> Any:
        return hypot(size_of(self.mean), self.deviation)


class Scales(NamedTuple):
    """What the rule remembers about a free array."""

    sizes: Any
    gradients: Running = Running()
    slopes: Running = Running()
    steps: int = 0


def entrywise_direction(
    point: Array, gradient: Array, memory: Scales | None, size_of: SizeOf = abs
) -> tuple[Array, Scales]:
    """The direction, and the new memory."""
    xp, current = namespace(point), size_of(point)
    sizes, gradients, slopes, steps = memory or Scales(0 * current + (_rms(current) or 1.0))
    share = (steps + 1) ** -FORGETTING
    gradients = gradients.updated(gradient, share, size_of)
    slopes = slopes.updated(float(dot(gradient, point)), share, abs)
    excess = float(slopes.mean / slopes.root_mean_square(abs)) ** 2 if slopes.mean > 0 else 0.0

    # The sizes shrink with the point: `share / 2` is about RELATIVE_RATE times the automatic rate.
    sizes = xp.maximum(current, SIZE_DECAY * (1 - excess * share / 2) * sizes)
    fastest = at_least(sizes, _rms(sizes))
    steepness = gradients.deviation / (_rms(sizes * gradients.deviation) or math.inf)
    pace = fastest / at_least(fastest * steepness, 1)

    roots = gradients.root_mean_square(size_of)
    # An entry that the cost has not used stays where it is.
    direction = pace * divided(gradient, roots) + excess * point * (roots > 0)
    return RELATIVE_RATE * direction, Scales(sizes, gradients, slopes, steps + 1)


def _rms(array: Array) -> float:
    return norms(array, None).item() / math.sqrt(math.prod(array.shape))
