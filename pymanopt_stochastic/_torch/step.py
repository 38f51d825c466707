"""The arithmetic of a step, for many weights at once, which is all that torch.compile is given.

Every tensor has the axes (weights, matrices of a weight, rows, columns). Nothing branches on a
value, since that would wait for the device. A weight that sits out a step goes through the rule
like the others, with a momentum of 1 and a share of 0, which change nothing.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pymanopt_stochastic._geometry import retractions
from pymanopt_stochastic._problem.outliers import LEVEL_DECAY, OUTLIER
from pymanopt_stochastic._sparse.moments import FORGETTING, LONGEST_STEP
from pymanopt_stochastic._stochastic import momentum as rule

_EACH_WEIGHT = 1, 2, 3
#: Up to this rate a step is short enough for Cholesky, which squares the condition number.
_CHOLESKY_RATE = 0.1
#: Up to this many multiplications in MᵀM, a call of LAPACK costs more than Newton's products.
_SMALL = 16**3
#: A retraction has failed if a column's squared length is further than this from 1.
_UNSOUND = 1e-3


class Counts(NamedTuple):
    """For each weight: its largest gradient of late, the steps it took, and those it skipped."""

    level: Tensor
    step: Tensor
    skipped: Tensor


class Inputs(NamedTuple):
    """What a step needs beside the state. The settings are tensors, so they compile only once."""

    point: Tensor
    gradient: Tensor
    #: For each weight, whether it has a gradient.
    is_present: Tensor
    momentum: Tensor
    rate: Tensor
    q_factor: Callable[[Tensor], Tensor]
    may_be_in_window: bool


class Outcome(NamedTuple):
    point: Tensor
    memory: rule.Memory
    counts: Counts
    #: What the memory is still to `accumulate`.
    sample: rule.Sample | None


def first_state(point: Tensor) -> dict[str, Tensor]:
    """For one weight, so without the first axis."""
    count, rows, columns = point.shape
    memory = rule.first_memory(point.new_empty(count, columns + rows * (rows > columns), columns))
    level = memory.square.new_zeros(1, 1, 1)
    return memory._asdict() | Counts(level, level.long(), level.long())._asdict()


def choose_q_factor(point: Tensor, rate: float) -> Callable[[Tensor], Tensor]:
    """The quickest method of the QR retraction that is exact for any step at this rate."""
    rows, columns = point.shape[-2:]
    if columns == 1:
        return retractions.unit_columns
    if rate > _CHOLESKY_RATE:
        return retractions.orthonormalize
    error = retractions.newton_error((LONGEST_STEP * rate) ** 2 * columns)
    is_quick = rows * columns**2 <= _SMALL and error < torch.finfo(point.dtype).eps
    return retractions.newton_qr if is_quick else retractions.cholesky_qr


@torch.inference_mode()
def advance(
    memory: rule.Memory,
    counts: Counts,
    inputs: Inputs,
    find_due: Callable[[Counts, Tensor], list[int]] | None = None,
) -> Outcome:
    """It writes to no argument: Inductor's loop fusion on the CPU fails on some graphs that do.

    `find_due` is told which weights move, and names those whose axes are to be refreshed.
    """
    point, turned = inputs.point, inputs.point @ memory.axes
    unit = inputs.gradient.abs().amax(_EACH_WEIGHT, keepdim=True)
    unit = unit.clamp(min=torch.finfo(unit.dtype).tiny)
    parts = _parts(turned, _finite(inputs.gradient * (0.5 / unit)) @ memory.axes)
    moves, unit, counts = _admit(counts, parts, unit, inputs.is_present)
    share = _stored(torch.where(moves, counts.step.to(unit.dtype) ** -FORGETTING, 0))
    momentum, ratios = torch.where(moves, inputs.momentum, 1), memory.ratios

    # Compiled, it always makes the sample, or the window would need a second graph.
    in_window = torch.compiler.is_compiling() or inputs.may_be_in_window
    ahead, memory = rule.look_ahead(memory, parts, unit, momentum, share)
    sample, memory = rule.observe(memory, parts, unit, share, in_window)
    memory = memory._replace(ratios=torch.where(moves, memory.ratios, ratios))
    if sample:
        is_taken = rule.is_in_window(counts.step, point.shape[-1])
        sample = rule.Sample(sample.fading.where(is_taken, 1), sample.rows.mul_(is_taken))
    if sample and find_due and (due := find_due(counts, moves)):
        ahead, memory = _refresh(rule.accumulate(memory, sample), ahead, due)
        sample, turned = None, point @ memory.axes
    normal, skew_part, size, memory = rule.scale(memory, ahead, share)

    step = _tangent(turned, normal, skew_part) @ (memory.axes * (-inputs.rate / size)).mH
    moved = inputs.q_factor(step.add_(point))
    errors = (retractions.column_squares(moved) - 1).abs()
    is_sound = errors.amax(_EACH_WEIGHT, keepdim=True) < _UNSOUND
    counts = counts._replace(skipped=counts.skipped + (moves & ~is_sound))
    moved = torch.lerp(point, _finite(moved), _stored((moves & is_sound).to(point.dtype)))
    return Outcome(moved, memory, counts, sample)


def _parts(point: Tensor, half: Tensor) -> Tensor:
    """D above Ω, from half of a gradient. At a square point D is zero, and is left out."""
    inner = point.mH @ half
    if point.shape[-2] == point.shape[-1]:
        return _stored(inner - inner.mH)
    return torch.cat([half.sub_(point @ inner).mul_(2), inner - inner.mH], -2)


def _tangent(point: Tensor, normal: Tensor, skew_part: Tensor) -> Tensor:
    """`D + PΩ`. D is a mean over earlier points, so part of it now lies within the span."""
    if point.shape[-2] == point.shape[-1]:
        return point @ skew_part
    return (point @ (skew_part - point.mH @ normal)).add_(normal)


def _admit(
    counts: Counts, parts: Tensor, unit: Tensor, is_present: Tensor
) -> tuple[Tensor, Tensor, Counts]:
    """Count a step as `Guarded.admit` does. Gives which weights move, and their gradients' units.

    An outlier's unit is cut, and one that came first is forgotten. A weight waits for a first
    gradient that is not zero, and skips one that is not finite.
    """
    level, step, skipped = counts
    is_finite, unit = unit < math.inf, unit.nan_to_num(0, 0)
    norm = unit * torch.linalg.vector_norm(parts, dim=_EACH_WEIGHT, keepdim=True)
    is_seen, ceiling = norm > 0, OUTLIER * level
    moves = is_present & is_finite & (is_seen | (step > 0))
    is_anew = is_seen & ((level == 0) | ((step == 1) & (level > OUTLIER * norm)))
    is_outlier = ~is_anew & (norm > ceiling)
    unit = torch.where(is_outlier, unit * (level / norm), unit)
    latest = torch.where(is_outlier, ceiling, torch.maximum(norm, LEVEL_DECAY * level))
    level = torch.where(is_anew, norm, torch.where(is_seen, latest, level))
    return moves, _stored(unit), Counts(level, step * ~is_anew + moves, skipped + ~is_finite)


def _refresh(memory: rule.Memory, ahead: Tensor, weights: list[int]) -> tuple[Tensor, rule.Memory]:
    """For some of the weights."""
    which = (torch.tensor(weights, device=ahead.device),)
    some_ahead, some = rule.refresh(rule.Memory(*(part[which] for part in memory)), ahead[which])
    merged = (whole.index_put(which, part) for whole, part in zip(memory, some, strict=True))
    return ahead.index_put(which, some_ahead), rule.Memory(*merged)


def _finite(matrices: Tensor) -> Tensor:
    """In place. `torch.where` would take several times as long."""
    (torch.view_as_real(matrices) if matrices.is_complex() else matrices).nan_to_num_(0, 0, 0)
    return matrices


def _stored(tensor: Tensor) -> Tensor:
    """The same tensor. Without this view, the compiler would compute it anew at every use."""
    is_compiled = torch.compiler.is_compiling()
    return tensor.as_strided(tensor.shape, tensor.stride()) if is_compiled else tensor
