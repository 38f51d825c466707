"""Check that a source's labels describe a task that can be learned."""

from numbers import Real
from typing import Any

import numpy as np

from stiefel_da._core.limits import FEW_CLASSES, MAX_CLASSES
from stiefel_da._core.wording import listed


def label_array(labels: list[Any], subject: str = "The source") -> np.ndarray:
    """The labels, none of them missing, as an array. Errors begin with `subject`."""
    if not labels:
        raise ValueError(f"{subject} has no row with both a text and a label. Label some rows.")
    kinds = {isinstance(label, str) for label in labels}
    if len(kinds) > 1 or not all(isinstance(label, (str, Real, np.bool_)) for label in labels):
        types = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"{subject} has labels of type {listed(types)}. "
            "Give each document one label, and make them all strings or all numbers: "
            "multi-label data is not supported."
        )
    # Counted first, since an array of strings is as wide as its longest, which may be a document.
    classes = sorted(set(labels))
    if fractions := [label for label in classes if not isinstance(label, str) and label % 1]:
        raise ValueError(
            f"{subject} has fractional labels, {listed(fractions, 3)}. "
            "If they are classes and not measurements, pass them as strings."
        )
    if len(classes) == 1:
        raise ValueError(
            f"{subject} has only one class, {listed(classes)}. Add documents of another class."
        )
    if len(classes) > MAX_CLASSES or len(classes) > max(FEW_CLASSES, len(labels) / 2):
        raise ValueError(
            f"{subject} has {len(classes):,} classes ({listed(classes, 3)}) in {len(labels):,} "
            f"documents. The limit is {MAX_CLASSES}, with two documents a class on average. "
            "Are these the labels, and not ids or free text?"
        )
    return np.array(labels)
