"""The rule of `_stochastic/momentum.py`, for many weights at once. Only `refresh` waits for them.

Every tensor has the axes (weights, matrices of a weight, rows, columns). H is kept as
`roots * mean * rootsᵀ`, so float32 holds one that spans eleven decades, at any scale. Nothing
branches on a value: a weight that sits out a step is blended with a share of 0.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from pymanopt_stochastic._problem.outliers import LEVEL_DECAY, OUTLIER
from pymanopt_stochastic._sparse.moments import (
    EIGENVALUE_FLOOR,
    FORGETTING,
    LONGEST_STEP,
    SKEW_FLOOR,
)
from pymanopt_stochastic._stochastic.momentum import LEAD, is_in_window
from pymanopt_stochastic._torch.retraction import Retraction, column_squares

_EACH_WEIGHT = 1, 2, 3


class State(NamedTuple):
    """The matrices are on the `axes`. They all change in place."""

    axes: Tensor
    mean: Tensor
    roots: Tensor
    #: The roots of the skew part's share of H's diagonal.
    ratios: Tensor
    #: The running mean of D above that of Ω. A square matrix has no D.
    velocity: Tensor
    #: The running mean square of the scaled velocity.
    square: Tensor
    #: For each weight: its largest gradient of late, the steps that it took, and those it skipped.
    level: Tensor
    step: Tensor
    skipped: Tensor


class Sample(NamedTuple):
    """What a step adds to H: `mean` fades, and gains the Gram matrix of the scaled parts."""

    parts: Tensor
    scale: Tensor
    fading: Tensor


def first_state(point: Tensor) -> State:
    """For one weight, so without the first axis."""
    count, rows, columns = point.shape
    real, height = point.real, columns + rows * (rows > columns)
    axes = torch.eye(columns, dtype=point.dtype, device=point.device).repeat(count, 1, 1)
    roots, counter = real.new_zeros(count, 1, columns), real.new_zeros(1, 1, 1, dtype=torch.long)
    velocity, square = point.new_zeros(count, height, columns), real.new_zeros(count, 1, 1)
    level = real.new_zeros(1, 1, 1)
    return State(axes, 0 * axes, roots, roots + 1, velocity, square, level, counter, 0 * counter)


def observe(
    state: State,
    turned: Tensor,
    gradient: Tensor,
    is_present: Tensor,
    momentum: Tensor,
    may_be_in_window: bool,
) -> tuple[Tensor, Tensor, Sample | None]:
    """Take gradients in. Gives the look-ahead velocity, which weights move, and H's sample.

    `turned` is `point @ axes`.
    """
    tiny, columns = torch.finfo(state.roots.dtype).tiny, turned.shape[-1]
    unit = gradient.abs().amax(_EACH_WEIGHT, keepdim=True).clamp_(min=tiny)
    is_finite = unit < math.inf
    half = _finite(gradient * (0.5 / unit)) @ state.axes
    inner = turned.mH @ half
    parts = skew = inner - inner.mH
    if is_tall := turned.shape[-2] > columns:
        parts = torch.cat([half.sub_(turned @ inner).mul_(2), skew], -2)
        skew = parts[..., -columns:, :]

    norm = _finite(unit) * torch.linalg.vector_norm(parts, dim=_EACH_WEIGHT, keepdim=True)
    moves = is_present & is_finite & ((norm > 0) | (state.step > 0))
    state.skipped.add_(~is_finite)
    unit = unit * _admit(state, norm)
    state.step.add_(moves)
    share, inflow, is_later = _share(state, moves), moves * (1 - momentum), state.step > moves
    state.velocity.mul_((1 - inflow) * is_later).addcmul_(parts, inflow := inflow * unit)
    ahead = (momentum * state.velocity).addcmul_(parts, inflow)

    # An entry of the skew part turns two axes at once, and each answers for its share.
    before = (state.roots * state.ratios).clamp_(min=tiny)
    sizes = torch.where(is_later, before, 1)
    _over_pair_roots_(skew, sizes, times=sizes)
    kept, added, of_skew = (1 - share).sqrt(), share.sqrt() * unit, column_squares(skew)
    of_all = column_squares(parts) if is_tall else of_skew
    roots = _floored(torch.hypot(kept * state.roots, added * of_all.sqrt()))
    ratios = torch.hypot(kept * before, added * of_skew.sqrt()) / roots
    sample = None
    if may_be_in_window:
        counts = is_in_window(state.step, columns)
        fading = torch.where(counts, kept * (state.roots / roots), 1)
        sample = Sample(parts, counts * added / roots, fading)
    state.roots.copy_(roots)
    state.ratios.copy_(torch.where(moves, ratios, state.ratios))
    return ahead, moves, sample


def accumulate(state: State, sample: Sample) -> None:
    """Only `refresh` reads `mean`, so this may wait until the weights have moved."""
    parts = sample.parts.mul_(sample.scale)
    state.mean.mul_(sample.fading).mul_(sample.fading.mT).add_(parts.mH @ parts)


def refresh(state: State, ahead: Tensor, weights: list[int]) -> None:
    """Turn some weights' states to the eigenvectors of their H, which takes double precision."""
    axes, mean, roots, ratios = (part[weights] for part in state[:4])
    columns, unit = axes.shape[-1], roots.amax(-1, keepdim=True)
    where = axes.device if _has_float64(axes.device) else "cpu"
    precise = torch.promote_types(axes.dtype, torch.float64)
    basis, mean = ((part.to(where).to(precise)) for part in (roots / unit, mean))
    values, change = torch.linalg.eigh(basis.mT * mean * basis)
    values, change = values.clamp(min=0).sqrt().to(roots)[..., None, :], change.to(axes)
    roots, axes = _floored(values * unit), axes @ change
    for velocity in state.velocity, ahead:
        parts = velocity[weights] @ change
        skew = change.mH @ parts[..., -columns:, :]
        parts[..., -columns:, :] = (skew - skew.mH) / 2
        velocity[weights] = parts
    state.axes[weights] = 1.5 * axes - 0.5 * axes @ (axes.mH @ axes)  # Rounding would build up.
    state.mean[weights] = torch.diag_embed((values * unit / roots)[..., 0, :] ** 2).to(axes)
    state.roots[weights] = roots
    state.ratios[weights] = (ratios**2 @ change.abs() ** 2).sqrt()


def move(
    state: State,
    point: Tensor,
    turned: Tensor,
    ahead: Tensor,
    moves: Tensor,
    rate: Tensor,
    retract: Retraction,
) -> Tensor:
    """The new points. One that cannot be made orthonormal stays, and counts as skipped."""
    columns, relative = point.shape[-1], state.roots / state.roots.amax(-1, keepdim=True)
    roots = state.roots / (relative / (relative**2).mean(-1, keepdim=True).sqrt()).clamp(1, LEAD)
    ratios = state.ratios.clamp_(min=math.sqrt(SKEW_FLOOR))
    skew = _over_pair_roots_(ahead[..., -columns:, :], roots * ratios)
    if is_tall := point.shape[-2] > columns:
        normal = ahead[..., :-columns, :].div_(roots)
    latest = torch.linalg.vector_norm(ahead, dim=(-2, -1), keepdim=True) ** 2 / columns
    state.square.lerp_(latest, _share(state, moves))
    size = torch.maximum(state.square, latest / LONGEST_STEP**2).sqrt()
    ahead.mul_(_finite(-rate / size))
    direction = normal.add_(turned @ (skew - turned.mH @ normal)) if is_tall else turned @ skew
    moved, soundness = retract(point, direction, state.axes)
    is_sound = soundness.amin(_EACH_WEIGHT, keepdim=True) > 0
    state.skipped.add_(moves & ~is_sound)
    return torch.lerp(point, _finite(moved), (moves & is_sound).to(point.dtype))


def _admit(state: State, norm: Tensor) -> Tensor:
    """The share of each gradient to use, as in `Guarded.admit`. An outlier that came first goes."""
    level, is_seen = state.level, norm > 0
    is_anew = is_seen & ((level == 0) | ((state.step == 1) & (level > OUTLIER * norm)))
    is_outlier = ~is_anew & (norm > OUTLIER * level)
    share = torch.where(is_outlier, level / norm, 1)
    latest = torch.where(is_outlier, OUTLIER * level, torch.maximum(norm, LEVEL_DECAY * level))
    level.copy_(torch.where(is_anew, norm, torch.where(is_seen, latest, level)))
    state.step.mul_(~is_anew)
    return share


def _finite(matrices: Tensor) -> Tensor:
    """In place. `torch.where` would take several times as long."""
    (torch.view_as_real(matrices) if matrices.is_complex() else matrices).nan_to_num_(0, 0, 0)
    return matrices


def _share(state: State, moves: Tensor) -> Tensor:
    """This step's weight in the running means."""
    return moves * state.step.clamp(min=1).to(state.roots.dtype) ** -FORGETTING


def _floored(roots: Tensor) -> Tensor:
    floor = math.sqrt(EIGENVALUE_FLOOR) * roots.amax(-1, keepdim=True)
    return torch.maximum(roots, floor.clamp(min=torch.finfo(roots.dtype).tiny / SKEW_FLOOR))


def _over_pair_roots_(skew: Tensor, roots: Tensor, times: Tensor | float = 1) -> Tensor:
    """Divide each entry, in place, by the root mean square of its two axes' roots."""
    unit = roots.amax(-1, keepdim=True)
    halves = (roots / unit).square_().mul_(0.5)
    return skew.mul_(times / unit).mul_((halves + halves.mT).rsqrt_())


@cache
def _has_float64(device: torch.device) -> bool:
    try:
        torch.ones(1, dtype=torch.float64, device=device).sqrt()
    except (TypeError, RuntimeError):
        return False
    return True
