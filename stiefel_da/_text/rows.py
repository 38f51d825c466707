"""Which texts a fit uses, and in what order."""

from collections import Counter, defaultdict

import numpy as np

from stiefel_da._classifier.fallback import MIN_TARGET

#: A placeholder such as "No comment" can fill most of a file, and would then set the class balance
#: and the terms' weights. Keeping this many copies never makes a target too small to adapt to.
MOST_COPIES = MIN_TARGET


def rows_to_fit(texts: list[str], labels: np.ndarray, n_source: int) -> list[int]:
    """The source's positions, and then the target's without its surplus unlabelled copies.

    Folds are drawn by position, so each domain is sorted. Copies stay if several of them have a
    label, not -1, since those labels are then a sample of the rows and not of the distinct texts.
    """
    order = sorted(range(len(texts)), key=lambda i: (i >= n_source, texts[i], labels[i]))
    unlabelled, n_labelled = defaultdict(list), Counter[str]()
    for row in order[n_source:]:
        if labels[row] < 0:
            unlabelled[texts[row]].append(row)
        else:
            n_labelled[texts[row]] += 1
    surplus = {
        row
        for text, rows in unlabelled.items()
        if n_labelled[text] < 2
        for row in rows[MOST_COPIES:]
    }
    return [row for row in order if row not in surplus]
