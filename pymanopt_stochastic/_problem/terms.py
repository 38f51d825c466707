"""Nonsmooth penalties and constraints. Each is a convex function h of smooth values c.

The solver needs one thing of h, the proximal map of its conjugate h*, which updates a multiplier:

    Z⁺ = argmax  ⟨Z⁺, c⟩ - h*(Z⁺) - |Z⁺ - Z|² / 2σ

That is `σ (V - Q)` for `V = c + Z/σ` and its proximal point Q, but loses no digits at a large σ.
"""

import abc
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pymanopt_stochastic._arrays import (
    Array,
    as_array,
    at_least,
    beside,
    dot,
    is_complex,
    namespace,
)
from pymanopt_stochastic._pymanopt import is_decorated

Of = Callable[..., Any]

_TINY = 1e-300


class Term(abc.ABC):
    #: Whether h is a sum over the entries, so that each may have a σ of its own.
    is_entrywise: ClassVar[bool] = False
    takes_complex: ClassVar[bool] = False

    def __init__(self, of: Of | None) -> None:
        if of is not None and (not callable(of) or is_decorated(of)):
            raise ValueError(
                f"{type(self).__name__}'s `of` must be a plain function of the point, with no "
                f"decorator, or None for the point itself. It is {of!r}."
            )
        self.of = of

    def __repr__(self) -> str:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in given.items())})"

    @property
    def is_void(self) -> bool:
        """Whether h is 0 everywhere."""
        return False

    def check_shape(self, shape: tuple[int, ...]) -> None:  # noqa: B027
        """Raise a ValueError if the term cannot take values of this shape."""

    def cost(self, values: Array) -> float:
        """h, or 0 for a constraint."""
        return 0.0

    def violation(self, values: Array) -> float:
        return 0.0

    def steepest(self, values: Array) -> Array:
        """About the largest multiplier, or 0 if only the cost can tell."""
        return 0 * values

    @abc.abstractmethod
    def room(self, values: Array) -> Array:
        """How far each value is from where h is nonsmooth."""

    def holds(self, multiplier: Array) -> Array:
        """Which values such a multiplier holds there."""
        return multiplier != 0

    @abc.abstractmethod
    def updated(self, multiplier: Array, values: Array, sigma: Any) -> Array:
        """Z⁺."""

    def pairing(self, multiplier: Array, values: Array) -> float:
        """`⟨Z, c⟩ - h*(Z)`, which is at most h, and equals it for the right multiplier."""
        return dot(multiplier, values)

    def exact(self, values: np.ndarray, within: np.ndarray) -> np.ndarray:
        """The values, with those that are so near a zero or a bound put on it."""
        return values

    def _check_broadcast(self, name: str, shape: tuple[int, ...]) -> None:
        own = np.shape(getattr(self, name))
        pairs = zip(own[::-1], shape[::-1], strict=False)
        if len(own) > len(shape) or any(mine not in (1, theirs) for mine, theirs in pairs):
            raise ValueError(
                f"{type(self).__name__}'s {name} has shape {own}, and must broadcast to {shape}, "
                f"to fit {'the point' if self.of is None else 'what `of` returns'}."
            )


class _Norm(Term):
    """A weighted sum of lengths. Its multipliers are no longer than the weights."""

    takes_complex = True

    def __init__(self, weight: Any, of: Of | None = None) -> None:
        self.weight = _numbers(self, "weight", weight)
        if not np.all((np.asarray(self.weight) >= 0) & np.isfinite(self.weight)):
            raise ValueError(
                f"{type(self).__name__}'s weight must be finite, and 0 or more, not {weight!r}."
            )
        super().__init__(of)

    @property
    def is_void(self) -> bool:
        return not np.any(self.weight)

    def cost(self, values: Array) -> float:
        return float((self._weights(values) * self._lengths(values)).sum())

    def updated(self, multiplier: Array, values: Array, sigma: Any) -> Array:
        free = multiplier + sigma * values
        shares = self._weights(values) / at_least(self._lengths(free), _TINY)
        return free * shares.clip(None, 1)

    def room(self, values: Array) -> Array:
        return self._lengths(values)

    def holds(self, multiplier: Array) -> Array:
        return self._lengths(multiplier) < self._weights(multiplier) * (1 - 1e-12)

    def steepest(self, values: Array) -> Array:
        return 0 * self._lengths(values) + self._weights(values)

    def exact(self, values: np.ndarray, within: np.ndarray) -> np.ndarray:
        is_zero = (self._lengths(values) <= self._lengths(within)) & (self._weights(values) > 0)
        return np.where(is_zero, 0, values)

    @abc.abstractmethod
    def _lengths(self, values: Array) -> Array: ...

    def _weights(self, values: Array) -> Any:
        return _placed(self.weight, values)


class L1(_Norm):
    """The penalty `weight * sum(abs(of(point)))`, which drives entries to zero.

    Args:
        weight: A nonnegative number, or an array that broadcasts to the shape of `of(point)`.
        of: A smooth function of the point that returns an array or a number. It takes the same
            arguments as the cost, without the batch, and is written in the same library. Beside
            a NumPy cost, write it with `autograd.numpy`. None means the point
            itself, and then the zeros of a converged `result.point` are exact.

    Examples:
        >>> from pymanopt.manifolds import Euclidean
        >>> from pymanopt_stochastic import solve
        >>> cost = lambda x: ((x - np.array([3.0, 0.5])) ** 2).sum() / 2
        >>> solve(Euclidean(2), cost, penalty=L1(1), verbosity=0).point.round(6)
        array([2., 0.])
    """

    is_entrywise = True

    def check_shape(self, shape: tuple[int, ...]) -> None:
        self._check_broadcast("weight", shape)

    def updated(self, multiplier: Array, values: Array, sigma: Any) -> Array:
        if is_complex(values):
            return super().updated(multiplier, values, sigma)
        return (multiplier + sigma * values).clip(-(weights := self._weights(values)), weights)

    def _lengths(self, values: Array) -> Array:
        return abs(values)


class GroupL1(_Norm):
    """The group lasso penalty, which drives whole rows to zero.

    It is `weight` times the sum of the Euclidean norms along the last axis of `of(point)`.

    Args:
        weight: A nonnegative number, or an array with one for each row.
        of: A smooth function of the point, as for `L1`. None means the point itself.
    """

    def check_shape(self, shape: tuple[int, ...]) -> None:
        if not shape:
            raise ValueError("GroupL1 needs an array from `of`, not one number. Use L1 for that.")
        self._check_broadcast("weight", shape[:-1])

    def _lengths(self, values: Array) -> Array:
        return (abs(values) ** 2).sum(-1, keepdims=True) ** 0.5

    def _weights(self, values: Array) -> Any:
        weights = super()._weights(values)
        return weights if isinstance(weights, float) else weights[..., None]


class Max(Term):
    """The penalty `max(of(point))`, the largest entry, for minimax problems.

    Args:
        of: A smooth function of the point, as for `L1`.
    """

    def cost(self, values: Array) -> float:
        return float(values.max())

    def room(self, values: Array) -> Array:
        return values.max() - values

    def steepest(self, values: Array) -> Array:
        return 0 * values + math.prod(values.shape) ** -0.5

    def updated(self, multiplier: Array, values: Array, sigma: Any) -> Array:
        """The nearest point of the simplex, found by sorting (Held, Wolfe and Crowder, 1974)."""
        xp, free = namespace(values), multiplier + sigma * (values - values.max())
        sums = xp.cumulative_sum(-xp.sort(-free.ravel()))
        counts = xp.cumulative_sum(xp.ones_like(sums))
        return at_least(free - ((sums - 1) / counts).max(), 0)


class Constraint(Term):
    """The constraint `lower <= of(point) <= upper`, entry by entry. Equal bounds make an equality.

    Args:
        of: A smooth function of the point, as for `L1`. None means the point itself, and then a
            converged `result.point` meets its bounds exactly.
        lower: A number, or an array that broadcasts to the shape of `of(point)`. None or an
            infinity leaves that side open.
        upper: The upper bound, in the same form. At least one bound must be finite.

    Examples:
        >>> from pymanopt.manifolds import Sphere
        >>> from pymanopt_stochastic import solve
        >>> cost = lambda x: x @ np.array([-3.0, -4.0, 1.0])
        >>> result = solve(Sphere(3), cost, constraints=Constraint(lower=0), verbosity=0)
        >>> result.point.round(6), result.multipliers[0].round(6)
        (array([0.6, 0.8, 0. ]), array([ 0.,  0., -1.]))
    """

    is_entrywise = True

    def __init__(
        self, of: Of | None = None, *, lower: Any = -math.inf, upper: Any = math.inf
    ) -> None:
        super().__init__(of)
        self.lower = _numbers(self, "lower", lower, for_none=-math.inf)
        self.upper = _numbers(self, "upper", upper, for_none=math.inf)
        try:
            low, high = np.broadcast_arrays(self.lower, self.upper)
        except ValueError:
            raise ValueError(
                f"Constraint's lower has shape {np.shape(lower)}, which does not fit that of its "
                f"upper, {np.shape(upper)}."
            ) from None
        if (is_crossed := ~((low <= high) & (low < math.inf) & (high > -math.inf))).any():
            raise ValueError(
                f"No number lies between Constraint's lower bound of {low[is_crossed][0]} and its "
                f"upper bound of {high[is_crossed][0]}."
            )
        if np.isinf(low).all() and np.isinf(high).all():
            raise ValueError(
                "This Constraint has no finite bound, so it would constrain nothing. Give lower=0 "
                "for of(point) >= 0, upper=0 for of(point) <= 0, or both for an equality."
            )

    def check_shape(self, shape: tuple[int, ...]) -> None:
        self._check_broadcast("lower", shape)
        self._check_broadcast("upper", shape)

    def violation(self, values: Array) -> float:
        return max(0.0, *(float(excess.max()) for excess in self._excesses(values)))

    def room(self, values: Array) -> Array:
        return namespace(values).minimum(*map(abs, self._excesses(values)))

    def updated(self, multiplier: Array, values: Array, sigma: Any) -> Array:
        below, above = self._excesses(values)
        return at_least(multiplier + sigma * above, 0) - at_least(sigma * below - multiplier, 0)

    def pairing(self, multiplier: Array, values: Array) -> float:
        xp, (below, above) = namespace(values), self._excesses(values)
        excess = xp.where(multiplier > 0, above, xp.where(multiplier < 0, below, 0))
        return dot(abs(multiplier), excess)

    def exact(self, values: np.ndarray, within: np.ndarray) -> np.ndarray:
        below, above = self._excesses(values)
        return np.where(
            below >= -within, self.lower, np.where(above >= -within, self.upper, values)
        )

    def inside(self, values: np.ndarray) -> np.ndarray:
        """The values, with each that is out of bounds reflected to between them."""
        below, above = self._excesses(values)
        depth = 1 / (1 / np.maximum(below, above) + np.reciprocal(self.upper - self.lower))
        moved = np.where(below > 0, self.lower + depth, self.upper - depth)
        return np.where((below > 0) | (above > 0), moved, values)

    def _excesses(self, values: Array) -> tuple[Array, Array]:
        return _placed(self.lower, values) - values, values - _placed(self.upper, values)


def _numbers(term: Term, name: str, given: Any, for_none: float | None = None) -> Any:
    """A float, or an array of them."""
    if (array := as_array(given)).dtype == object:
        array = as_array(np.where(array == None, np.array(for_none), array))  # noqa: E711
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"{type(term).__name__}'s {name} must be a real number or an array of them, not "
            f"{given!r}."
        )
    return array.astype(float) if array.ndim else float(array)


def _placed(numbers: Any, values: Array) -> Any:
    return numbers if isinstance(numbers, float) else beside(values, numbers)


def checked_terms(penalty: Any, constraints: Any) -> list[Term]:
    """Each argument is None, a term or a list of them. The constraints come last."""
    penalties, bounds = (
        [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
        for given in (penalty, constraints)
    )
    for term in penalties:
        if isinstance(term, Constraint) or not isinstance(term, Term):
            raise ValueError(
                f"penalty must be L1, GroupL1 or Max, or a list of them, not {term!r}. A smooth "
                "penalty belongs in the cost, and a Constraint in constraints."
            )
    for term in bounds:
        if not isinstance(term, Constraint):
            raise ValueError(f"constraints must be a Constraint or a list of them, not {term!r}.")
    return penalties + bounds
