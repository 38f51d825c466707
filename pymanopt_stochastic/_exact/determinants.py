"""The search over the determinants of square orthogonal matrices, which no step can change.

Some matrices are reflected, and solved for while the others are held. Each reflection that lowers
the cost on its own is kept. Where the cost is a sum over the matrices, one round on all of them
finds the best determinants. Otherwise rounds on a few at a time go on until none gains.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pymanopt_stochastic._arrays import Array, beside, namespace
from pymanopt_stochastic._exact.descent import FAULTS, Descent, Step
from pymanopt_stochastic._geometry.space import States
from pymanopt_stochastic._problem.objective import NO_VALUE, Position

#: A factor, and a place in its stack.
Matrix = tuple[int, tuple[int, ...]]

#: Coupled matrices are reflected in this many groups, so that most neighbours of each are held.
_GROUPS = 8
#: The reflected matrices start this far from their mirror images, which may form a saddle.
_OFFSET = 1e-2
#: They are solved for to this distance, which is enough to compare costs.
_TOLERANCE = 1e-5


def steps_over_determinants(descent: Descent, factors: Sequence[int]) -> Iterator[Step]:
    """The descent's steps, and its moves to better determinants on any of these factors."""
    yield from descent.steps()
    charts, states = descent.space.charts, descent.here.states
    matrices = [
        (factor, place)
        for factor in factors
        if charts[factor].has_two_components
        for place in np.ndindex(*states[factor].shape[:-2])
    ]
    if not matrices or descent.verdict.reason in FAULTS:
        return
    lower, is_coupled = _reflect(descent, matrices, matrices)
    if lower:
        yield descent.jump(lower)
        yield from descent.steps()
    has_gained = is_coupled and len(matrices) > 1
    while has_gained:
        has_gained, order = False, descent.objective.rng.permutation(len(matrices))
        for group in np.array_split(order, min(_GROUPS, len(order))):
            if lower := _reflect(descent, [matrices[index] for index in group], matrices)[0]:
                has_gained = True
                yield descent.jump(lower)
                yield from descent.steps()


def _reflect(
    descent: Descent, group: list[Matrix], matrices: list[Matrix]
) -> tuple[Position | None, bool]:
    """A lower position with some of a group reflected, and whether their effects are coupled."""
    objective, space, here = descent.objective, descent.space, descent.here
    noise = 10 * descent.noise
    ones, zeros = space.split(space.zeros() + 1), space.split(space.zeros())
    mask = space.flatten(_mixed(ones, zeros, list(set(matrices) - set(group))))
    near = space.move(here.states, _OFFSET * mask * space.random(here.states, objective.rng))
    mirrored = [_last_column_negated(s) if i in dict(group) else s for i, s in enumerate(near)]
    start = _mixed(near, mirrored, group)
    held = objective.holding(mask)
    try:
        first = held.at(start)
    except NO_VALUE:  # The cost has a value for one determinant only.
        return None, False
    if abs(first.cost - objective.cost(near)) <= noise:  # It is the same for both, or for all.
        first_alone = _mixed(near, mirrored, group[:1])
        return None, not abs(objective.cost(first_alone) - first.cost) <= noise

    end = descent.settle(held, first, _TOLERANCE)
    changes = np.array(
        [objective.cost(_mixed(here.states, end.states, [one])) - here.cost for one in group]
    )
    gaining = [one for one, change in zip(group, changes, strict=True) if change < -noise]
    is_sum = abs(changes.sum() - (end.cost - here.cost)) <= _TOLERANCE * np.abs(changes).sum()
    choices = [end.states, *(_mixed(here.states, end.states, gaining[:n]) for n in (1, None))]
    lowest = min(choices, key=lambda states: np.nan_to_num(objective.cost(states), nan=np.inf))
    lower = objective.at(lowest)
    return lower if lower.cost < here.cost - noise else None, not is_sum


def _last_column_negated(matrices: Array) -> Array:
    return namespace(matrices).concat([matrices[..., :-1], -matrices[..., -1:]], axis=-1)


def _mixed(states: States, others: States, chosen: list[Matrix]) -> States:
    """The states, with the chosen matrices taken from the others."""
    mixed = list(states)
    for factor in {factor for factor, _ in chosen}:
        state = states[factor]
        is_chosen = np.zeros((*state.shape[:-2], 1, 1), bool)
        for place in (place for other, place in chosen if other == factor):
            is_chosen[place] = True
        mixed[factor] = namespace(state).where(beside(state, is_chosen), others[factor], state)
    return mixed
