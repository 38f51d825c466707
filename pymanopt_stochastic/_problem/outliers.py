"""Keeping one enormous gradient out of a rule's running means, where it would linger."""

import math
from typing import Any, NamedTuple

#: A gradient is an outlier if its norm is this many times the largest of late.
OUTLIER = 100
#: The share of that largest norm that each step keeps.
LEVEL_DECAY = 0.99


class Guarded(NamedTuple):
    """A rule's memory, with the largest norm of late and the gradients that went into that."""

    memory: Any = None
    level: float = 0.0
    steps: int = 0

    def admit(self, norm: float) -> tuple[float, "Guarded"]:
        """The share of a gradient to use: an outlier is cut to the usual size.

        The level rises with each outlier, so a lasting rise gets through in a few steps.
        """
        if not math.isfinite(norm):
            raise FloatingPointError("The gradient is NaN or infinite.")
        memory, level, steps = self
        if not norm:
            return 1.0, self
        if not steps:
            return 1.0, Guarded(memory, norm, 1)
        if steps == 1 and level > OUTLIER * norm:  # The outlier came first.
            return 1.0, Guarded(None, norm, 2)
        if norm > OUTLIER * level:
            return level / norm, Guarded(memory, OUTLIER * level, steps + 1)
        return 1.0, Guarded(memory, max(norm, LEVEL_DECAY * level), steps + 1)
