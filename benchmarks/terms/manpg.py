"""ManPG with its adaptive step (Chen, Ma, So and Zhang, 2020), for `f(X) + weight * sum(abs(X))`.

Each step solves `min <G, V> + |V|²/2t + weight |X + V|₁` over tangent V. That is a soft threshold
of `X - t (G - 2 X Λ)`, where the symmetric Λ comes from a regularised semismooth Newton method that
starts at the last step's. Cost and gradient come from one call, and the Lipschitz constant is free.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import lapack

GROWTH = 1.01


class Subproblem:
    def __init__(self, columns: int) -> None:
        upper = np.triu_indices(columns)
        basis = np.zeros((len(upper[0]), columns, columns))
        basis[(np.arange(len(basis)), *upper)] = 1
        basis += basis.swapaxes(1, 2)
        #: An orthonormal basis of the symmetric matrices, and Λ in it.
        self._basis = basis / np.linalg.norm(basis, axis=(1, 2), keepdims=True)
        self._flat, self._multiplier = self._basis.reshape(len(basis), -1), np.zeros(len(basis))

    def step(
        self, point: np.ndarray, gradient: np.ndarray, rate: float, weight: float, accuracy: float
    ) -> np.ndarray:
        """V, with `|XᵀV + VᵀX|²` under the accuracy."""
        columns, base, flat = point.shape[1], point - rate * gradient, self._flat

        def at(multiplier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            free = base + point @ (2 * rate * multiplier @ flat).reshape(columns, columns)
            end = free - free.clip(-rate * weight, rate * weight)
            return end, 2 * flat @ (point.T @ (end - point)).ravel()

        end, residual = at(self._multiplier)
        for _ in range(100):
            if (square := residual @ residual) < accuracy:
                break
            blocks = (point.T * (end.T != 0)[:, None]) @ point  # One for each column of Λ.
            images = (blocks @ self._basis.transpose(2, 1, 0)).transpose(2, 1, 0)
            jacobian = 4 * rate * flat @ images.reshape(len(flat), -1).T
            jacobian[np.diag_indices(len(flat))] += 0.8 * rate * min(max(square**0.5, 1e-11), 0.1)
            direction = -lapack.dposv(jacobian, residual)[1]
            for share in 0.5 ** np.arange(8):
                end, residual = at(trial := self._multiplier + share * direction)
                if residual @ residual < square * (1 - 1e-3 * share):
                    break
            self._multiplier = trial
        return end - point


def manpg(
    smooth: Callable[[np.ndarray], tuple[float, np.ndarray]],
    weight: float,
    lipschitz: float,
    point: np.ndarray,
) -> Iterator[tuple[np.ndarray, float, float]]:
    """Each point, its cost, and the length of the step that led there. It ends at rounding."""
    subproblem, rate, square = Subproblem(point.shape[1]), 1 / lipschitz, 1.0
    cost, gradient = smooth(point)
    cost += weight * np.abs(point).sum()
    while square > 1e-26:
        step = subproblem.step(
            point, gradient, rate, weight, max(min(1e-4 * square**2, 1e-11), 1e-28)
        )
        square = np.vdot(step, step)
        for share in 0.5 ** np.arange(14):
            moved = point + share * step
            values, axes = np.linalg.eigh(moved.T @ moved)
            moved = moved @ (axes / np.sqrt(values) @ axes.T)
            new_cost, gradient = smooth(moved)
            new_cost += weight * np.abs(moved).sum()
            if new_cost <= cost - share * square / (2 * rate) + 1e-14 * abs(cost):
                break
        rate = rate * GROWTH if share == 1 else max(rate / GROWTH, 1 / lipschitz)
        point, cost = moved, new_cost
        yield point, cost, square**0.5
