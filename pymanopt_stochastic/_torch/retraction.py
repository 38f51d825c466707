"""The QR retraction, by the quickest of three methods that is exact for the step's length.

Tensors have the axes of `rule.py`. R's diagonal is positive, so all three give the same Q.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from pymanopt_stochastic._sparse.moments import LONGEST_STEP

#: From a point, a direction and its axes, to Q and a row that is positive where Q is sound.
Retraction = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]

#: Up to this rate a step is short enough for Cholesky, which squares the condition number.
_CHOLESKY_RATE = 0.1
#: The columns that Gram-Schmidt takes at a time.
_BLOCK = 256
#: Up to this many multiplications in MᵀM, a call of LAPACK costs more than Newton's products.
_SMALL = 16**3
_NEWTON_ROUNDS = 3


def choose_retraction(point: Tensor, rate: float) -> Retraction:
    rows, columns = point.shape[-2:]
    if columns == 1:
        return _by_length
    if rate > _CHOLESKY_RATE:
        return _by_householder
    # A step leaves |MᵀM - I| at most its squared length, and each round squares 1.5 times that.
    error = (1.5 * (LONGEST_STEP * rate) ** 2 * columns) ** 2**_NEWTON_ROUNDS
    is_quick = rows * columns**2 <= _SMALL and error < torch.finfo(point.dtype).eps
    return _by_newton if is_quick else _by_cholesky


def column_squares(matrices: Tensor) -> Tensor:
    """Each column's squared length."""
    return (matrices * matrices.conj()).real.sum(-2, keepdim=True)


def _by_length(point: Tensor, direction: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
    moved = point + direction * axes.conj()
    length = torch.linalg.vector_norm(moved, dim=-2, keepdim=True)
    return moved / length, length


def _by_householder(point: Tensor, direction: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
    basis, upper = torch.linalg.qr(point + direction @ axes.mH)
    diagonal = upper.diagonal(0, -2, -1)[..., None, :]
    return basis * diagonal.sgn(), diagonal.abs()


def _by_cholesky(point: Tensor, direction: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
    """Gram-Schmidt on blocks of columns."""
    moved = (axes.conj() @ direction.mT).mT.add_(point)  # Each column is in one piece.
    diagonals = []
    for start in range(0, moved.shape[-1], _BLOCK):
        done, block = moved[..., :start], moved[..., start : start + _BLOCK]
        if start:
            block.sub_((block.mT @ done.conj() @ done.mT).mT)
        upper, failure = torch.linalg.cholesky_ex(block.mH @ block, upper=True)
        block.copy_(torch.linalg.solve_triangular(upper, block, upper=True, left=False))
        diagonals.append(upper.diagonal(0, -2, -1).real * (failure == 0)[..., None])
    return moved, torch.cat(diagonals, -1)[..., None, :]


def _by_newton(point: Tensor, direction: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
    """M becomes M(I - T), where T is upper triangular and T + Tᵀ = MᵀM - I."""
    moved = (direction @ axes.mH).add_(point).flatten(0, 1)
    moved.mul_(column_squares(moved).rsqrt_())  # Of any scale.
    upper = point.new_ones(axes.shape[-2:]).triu_()
    upper.diagonal().fill_(0.5)
    for _ in range(_NEWTON_ROUNDS):
        gram = (moved.mH @ moved).mul_(upper)
        moved = torch.baddbmm(moved, moved, gram, beta=1.5, alpha=-1)
    # A weight that was changed from outside may have been too far off.
    halves = gram.diagonal(0, -2, -1).real.unflatten(0, point.shape[:2])[..., None, :]
    return moved.view_as(point), 0.01 - (halves - 0.5).abs()
