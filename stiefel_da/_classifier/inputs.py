"""Checks on the weights, class balance and probabilities that a caller passes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

#: A share or a weight of 0 becomes this, so that its logarithm is finite.
LEAST = 1e-6


def check_prior(prior: Any, classes: np.ndarray) -> np.ndarray | None:
    """The given class balance, in the order of `classes`."""
    if prior is None:
        return None
    names, shares = classes.tolist(), prior
    if isinstance(prior, Mapping) or hasattr(prior, "to_dict"):  # A Series goes by its index.
        by_class = dict(prior)
        if set(by_class) != set(names):
            raise ValueError(
                f"target_prior names {list(by_class)}, but the classes are {names}. "
                "Give one share for each of those."
            )
        shares = [by_class[name] for name in names]
    shares = _numbers("target_prior", shares)
    if shares.shape != classes.shape:
        raise ValueError(
            f"target_prior must have one share for each of the {len(names)} classes {names}, "
            f"not {prior!r}."
        )
    if not _are_probabilities(shares):
        raise ValueError(f"target_prior's shares must be 0 or more and sum to 1, not {prior!r}.")
    shares = np.maximum(shares, LEAST)
    return shares / shares.sum()


def check_class_weight(class_weight: Any, classes: np.ndarray) -> np.ndarray | str:
    """A weight for each class in the order of `classes`, or "balanced"."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return class_weight
    by_class, names = {} if class_weight is None else class_weight, classes.tolist()
    if not isinstance(by_class, Mapping) or not set(by_class) <= set(names):
        raise ValueError(
            "class_weight must be None, 'balanced' or a mapping from some of the classes "
            f"{names} to weights, not {class_weight!r}."
        )
    weights = _weights("class_weight", [by_class.get(name, 1) for name in names])
    return np.maximum(weights / weights.max(), LEAST)


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    """A weight for each row."""
    weights = _weights("sample_weight", 1.0 if sample_weight is None else sample_weight)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight must have one entry for each of the {n_rows} rows of X, not shape "
            f"{weights.shape}."
        )
    return weights * np.ones(n_rows)


def check_probabilities(proba: Any, n_target: int, classes: np.ndarray) -> np.ndarray | None:
    """Another model's probabilities for the target rows."""
    if proba is None:
        return None
    if hasattr(proba, "columns") and set(proba.columns) == set(classes.tolist()):
        columns = list(proba.columns)
        proba = np.asarray(proba)[:, [columns.index(name) for name in classes.tolist()]]
    proba = _numbers("target_proba", proba)
    if proba.shape != (n_target, len(classes)):
        raise ValueError(
            f"target_proba must have shape {(n_target, len(classes))}, not {proba.shape}: a row "
            f"for each target row of X, and a column for each of the classes {classes.tolist()}."
        )
    bad = np.flatnonzero(~_are_probabilities(proba))
    if len(bad):
        raise ValueError(
            "Each row of target_proba must hold probabilities that sum to 1, with no NaN, but row "
            f"{bad[0]} is {proba[bad[0]].tolist()}. Pass the output of predict_proba."
        )
    return proba


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None


def _weights(name: str, values: Any) -> np.ndarray:
    weights = _numbers(name, values)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError(f"{name} must hold finite weights of 0 or more, not all of them zero.")
    return weights


def _are_probabilities(values: np.ndarray) -> np.ndarray:
    """For each row. The tolerance lets rounded shares pass, such as three of 0.33."""
    return (values >= 0).all(axis=-1) & np.isclose(values.sum(axis=-1), 1, rtol=0, atol=0.011)
