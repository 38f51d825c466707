"""The size of an entry that is small beside the others, yet matters as much.

In `a exp(-b t)` with b = -0.5 and t up to 100, the entry a may be 1e-22. A step that is short
beside b is then enormous for a, and differences over it say nothing of the point. So such an entry
is measured against the change that moves the cost as much as the other entries' own sizes do, as
in MINPACK's scaling (Moré, 1978).
"""

import math

from pymanopt_stochastic._arrays import dot
from pymanopt_stochastic._geometry.space import Vector
from pymanopt_stochastic._problem.objective import Objective, Position

#: Two differences that agree within this share are more than rounding.
_ALIKE = 0.1


def fit_entry_sizes(objective: Objective, here: Position) -> float | None:
    """Set the space's `least_sizes`, and return about `vᵀHv`, where v has the point's entries with
    random signs. None if no factor has such entries, or if rounding hides that.
    """
    space, states, rng = objective.space, here.states, objective.rng
    space.least_sizes = None
    entries, reaches = space.entries(states)
    if not reaches.any():
        return None
    signs = space.put(rng.choice([-1.0, 1.0], space.size))
    probe = space.xp.where(reaches > 0, entries * signs, space.random(states, rng))
    probe = space.project(states, probe)

    def product(spacing: float) -> Vector | None:
        there = objective.step(here, spacing * probe, with_cost=False)
        return objective.change(here, there.states, there.gradient) / spacing if there else None

    if (near := product(objective.spacing)) is None:
        return None
    sensitivity = float(dot(abs(near), abs(probe)))
    if not sensitivity:
        return 0.0
    # For a convex cost, entry i has a curvature of at least near[i]² / sensitivity.
    sizes = math.sqrt(sensitivity) * math.sqrt(sensitivity + abs(here.cost)) / abs(near)
    if (sizes < _ALIKE * reaches).any():
        far = product(10 * objective.spacing)
        if far is None or dot(abs(near - far), abs(probe)) > _ALIKE * sensitivity:
            return None
        space.least_sizes = sizes
    return sensitivity
