"""Check that a source's labels describe a task that can be learned."""

import difflib
import warnings
from numbers import Real
from typing import Any

import numpy as np

from stiefel_da._core.limits import FEW_CLASSES, MAX_CLASSES
from stiefel_da._core.wording import counted, listed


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


def warn_of_slips(classes: np.ndarray, labels: np.ndarray, n_source: int) -> None:
    """Name the classes that only the target has, and tiny ones spelled like a far larger one."""
    names, counts = classes.astype(str), np.bincount(labels[labels >= 0])
    is_new = ~np.isin(np.arange(len(names)), labels[:n_source])
    for name, count, new in zip(names.tolist(), counts.tolist(), is_new, strict=True):
        nearest = listed(
            difflib.get_close_matches(name, names[counts > 10 * count].tolist(), 1, 0.8)
        )
        if new or (nearest and count <= 5):
            warnings.warn(
                f"The label {listed([name])} ({counted(count, 'row')}) is learned as a class"
                f"{' that the source lacks' * bool(new)}. Is it a typing slip"
                f"{nearest and ' for '}{nearest}?",
                stacklevel=3,
            )
