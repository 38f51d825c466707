"""Checks of scalar arguments."""

import math
from numbers import Integral, Real


def check_count(name: str, value: object, *, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def check_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}.")


def check_not_negative(name: str, value: object) -> None:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise ValueError(f"{name} must be a number, 0 or more, not {value!r}.")


def check_fraction(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}.")


def check_callback(callback: object) -> None:
    if not (callback is None or callable(callback)):
        raise ValueError(f"callback must be a function of the progress, not {callback!r}.")
