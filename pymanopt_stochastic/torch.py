"""`AdaptiveSGD` as a PyTorch optimizer, for weights that must stay orthonormal.

It needs the `torch` extra.
"""

# The rule is that of _manifolds/moments.py, in the coordinates where H was the identity at its
# last refresh: H = B M Bᵀ, with B = axes * roots and M = mean. So float32 holds an H whose
# eigenvalues span eleven decades, at any scale of the gradient. Only a refresh needs float64.
# `mean` holds the spin's part of M too, and `ratios` the roots of that part's diagonal.

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

try:
    import torch
    from torch import Tensor
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'pymanopt_stochastic.torch needs PyTorch: pip install "pymanopt-stochastic[torch]"',
        name=error.name,
    ) from error

from pymanopt_stochastic._manifolds.moments import (
    EIGENVALUE_FLOOR,
    FORGETTING,
    LONGEST_STEP,
    REFRESH_EVERY,
    SPIN_FLOOR,
)

__all__ = ["AdaptiveSGD"]

#: The largest entry of WᵀW - I that counts as orthonormal. Rounding to bfloat16 stays within it.
_TOLERANCE = 0.01
#: Up to this rate a step is short enough for the quick QR, which squares the condition number.
_CHOLESKY_RATE = 0.1
_REMEMBERED = "step", "axes", "roots", "ratios", "mean"


class AdaptiveSGD(torch.optim.Optimizer):
    """Keeps every weight orthonormal, and turns each of its directions at the same pace.

    `weight.flatten(1)` has orthonormal columns if it is tall or square, and rows if it is wide.
    The step is that of `pymanopt_stochastic.AdaptiveSGD` with the QR retraction. Give a model's
    other parameters to another optimizer.

    A half-precision weight is updated through a float32 copy. A weight whose gradient is NaN or
    infinite sits out that step, with a warning.

    Args:
        params: Weights or groups of them, already orthonormal: see `torch.nn.init.orthogonal_`.
        lr: The angle of a step, in radians, whatever the scale of the loss. The default works
            with no scheduler, but the weight settles only under one that falls to zero.

    Raises:
        ValueError: If a weight is not orthonormal, or `lr` is negative.
    """

    def __init__(self, params: Iterable[Any], lr: float = 0.03) -> None:
        super().__init__(params, {"lr": lr})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a group of orthonormal weights, which may have its own `lr`."""
        super().add_param_group(param_group)
        group = self.param_groups.pop()  # A group that is refused must not stay.
        if not 0 <= group["lr"] < math.inf:
            raise ValueError(f"lr must be a finite number, 0 or more, not {group['lr']!r}.")
        for index, weight in enumerate(group["params"]):
            _check(weight, group["param_names"][index] if "param_names" in group else "A weight")
        self.param_groups.append(group)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume exactly. PyTorch alone would round the state of a half-precision weight."""
        super().load_state_dict(state_dict)
        for saved, group in zip(state_dict["param_groups"], self.param_groups, strict=True):
            for key, weight in zip(saved["params"], group["params"], strict=True):
                for name, value in state_dict["state"].get(key, {}).items():
                    if name != "step":
                        self.state[weight][name] = value.to(weight.device, _precision(weight))

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move each weight that has a gradient. Calls `closure` first, and returns its loss."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    with torch.autocast(weight.device.type, enabled=False):
                        self._update(weight, weight.grad.to_dense(), float(group["lr"]))
        return loss

    def _update(self, weight: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[weight] = self.state[weight] or _first_state(weight)
        exact, is_half = weight, weight.dtype != _precision(weight)
        if is_half and "copy" in state:  # Entries set from outside, as by a checkpoint, prevail.
            exact = torch.where(state["copy"].to(weight.dtype) == weight, state["copy"], weight)
        point = _tall(exact)
        direction = _direction(point, _tall(gradient), state)
        if direction is not None:
            moved = _orthonormalize(
                torch.addmm(point, direction, state["axes"].T, alpha=-rate), rate
            )
            moved = (moved if len(moved) == len(weight) else moved.T).reshape(weight.shape)
            weight.copy_(moved)
            if is_half:
                state["copy"] = moved


def _first_state(weight: Tensor) -> dict[str, Any]:
    _check(weight, "A weight")  # It may have been initialised again since it was added.
    point = _tall(weight)
    axes = torch.eye(point.shape[1], dtype=point.dtype, device=point.device)
    # A square weight only spins, so its spin's part of M is M itself.
    zeros, mean = 0 * axes[0], 0 * axes.expand(1 if len(point) == len(axes) else 2, -1, -1)
    return {"step": 0, "axes": axes, "roots": zeros, "ratios": zeros + 1, "mean": mean}


def _direction(point: Tensor, gradient: Tensor, state: dict[str, Any]) -> Tensor | None:
    """`D H^(-1/2) + P S` on the axes of H, or None if there is no step. Updates `state`."""
    step, axes, roots, ratios, mean = map(state.__getitem__, _REMEMBERED)
    turned, gradient = point @ axes, gradient @ axes
    inner = turned.T @ gradient
    spin = inner - inner.T  # 2Ω
    is_square = len(point) == len(axes)  # Then D is zero, and is given no rows.
    outward = gradient[:0] if is_square else torch.addmm(gradient, turned, inner, alpha=-1)

    scaled = _scale(outward, spin, roots, ratios)
    length = float(torch.linalg.vector_norm(scaled))  # The one wait for the device in most steps.
    is_due = step < REFRESH_EVERY or step % REFRESH_EVERY == 0
    if not math.isfinite(length):  # H is zero, or as nothing beside this gradient: begin it anew.
        size = float(torch.cat([outward, spin]).abs().max())
        if not math.isfinite(size):
            warnings.warn("A gradient is NaN or infinite: its weight skips a step.", stacklevel=1)
        if not 0 < size < math.inf:
            return None
        ratios, mean, is_due = torch.ones_like(roots), 0 * mean, True
        roots = size * ratios
        scaled = _scale(outward, spin, roots, ratios)

    share = (step + 1) ** -FORGETTING
    if is_due or length > LONGEST_STEP * math.sqrt(len(axes)):
        mean = torch.lerp(mean.double(), _squares(scaled.double(), ratios), share)
        new_axes, roots, ratios, mean = _refresh(axes, roots, mean)
        change, axes = axes.T @ new_axes, new_axes
        spin = change.T @ spin @ change
        turned, scaled = point @ axes, _scale(outward @ change, (spin - spin.T) / 2, roots, ratios)
    else:
        mean = torch.lerp(mean, _squares(scaled, ratios), share)
    state.update(step=step + 1, axes=axes, roots=roots, ratios=ratios, mean=mean)

    if is_square:
        return turned @ scaled
    return scaled[: len(point)].addmm_(turned, scaled[len(point) :])


def _scale(outward: Tensor, spin: Tensor, roots: Tensor, ratios: Tensor) -> Tensor:
    """`D H^(-1/2)` above S."""
    pairs = roots * ratios * math.sqrt(2)
    spin = spin / torch.hypot(pairs[:, None], pairs)
    return torch.cat([outward / roots, spin]) if len(outward) else spin


def _squares(scaled: Tensor, ratios: Tensor) -> Tensor:
    """A step's share of M, and the spin's part of that."""
    outward, spin = scaled[: -len(ratios)], scaled[-len(ratios) :] * ratios
    square = spin.T @ spin
    return (
        torch.stack([torch.addmm(square, outward.T, outward), square]) if len(outward) else square
    )


def _refresh(axes: Tensor, roots: Tensor, mean: Tensor) -> list[Tensor]:
    """The same H on its own eigenvectors, where M is the identity but for the floor."""
    unit = roots.max().double()
    basis = axes.double() * (roots.double() / unit)
    moments = basis @ mean @ basis.T
    values, vectors = torch.linalg.eigh(moments[0])
    floor = (values[-1] * EIGENVALUE_FLOOR).sqrt().clamp(min=torch.finfo(roots.dtype).tiny / unit)
    floored = torch.maximum(values.clamp(min=0).sqrt(), floor)
    mean = (vectors / floored).T @ moments @ (vectors / floored)
    ratios = torch.maximum(mean[-1].diagonal().clamp(min=SPIN_FLOOR).sqrt(), floor / floored)
    return [part.to(axes) for part in (vectors, floored * unit, ratios, mean)]


def _orthonormalize(matrix: Tensor, rate: float) -> Tensor:
    """The Q of a QR whose R has a positive diagonal. It also removes past rounding error."""
    if rate <= _CHOLESKY_RATE:
        lower, _ = torch.linalg.cholesky_ex(matrix.T @ matrix)
        return torch.linalg.solve_triangular(lower.T, matrix, upper=True, left=False)
    basis, triangle = torch.linalg.qr(matrix)
    return torch.where(triangle.diagonal() < 0, -basis, basis)


def _check(weight: Tensor, name: str) -> None:
    name = f"{name} of shape {tuple(weight.shape)}"
    if weight.ndim < 2 or not weight.is_floating_point() or not weight.numel():
        raise ValueError(
            f"{name} is not a real matrix. Give it to another optimizer, such as AdamW."
        )
    point = _tall(weight.detach())
    gram = point.T @ point
    gram.diagonal().sub_(1)
    if not (error := float(gram.abs().max())) <= _TOLERANCE:
        raise ValueError(
            f"{name} is not orthonormal: it is off by {error:.2g}. "
            "Call torch.nn.init.orthogonal_(weight) first, before any cast to half precision."
        )


def _tall(weight: Tensor) -> Tensor:
    matrix = weight.flatten(1).to(_precision(weight))
    return matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T


def _precision(weight: Tensor) -> torch.dtype:
    return torch.promote_types(weight.dtype, torch.float32)
