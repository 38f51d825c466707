"""Logistic regression on the labelled rows' own tf-idf, as weights for the rows of both domains."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from stiefel_da._classifier.unadapted import fit_unadapted
from stiefel_da._core.linear import Linear
from stiefel_da._words.vocabulary import (
    document_counts,
    inverse_document_frequency,
    least_documents,
)


def fit_on_own_terms(
    rows: sparse.csr_array, idf: np.ndarray, n_source: int, n_classes: int, labels: np.ndarray
) -> Linear:
    """The model that someone would fit who had only the rows whose `labels` are not -1.

    The `rows` are normalised over the other rows' terms too, under an `idf` that those have
    changed. Regression on them would score the target too near its offsets. So this undoes both.
    """
    known = np.flatnonzero(labels >= 0)
    is_known = document_counts(rows[known]) >= least_documents(len(known), at_most=2)
    factors = is_known * inverse_document_frequency(rows[known]) / idf
    own = rows @ sparse.diags_array(factors)
    model = fit_unadapted(normalize(own), labels, n_classes)

    # A linear model cannot divide each row by its own length, so one length stands in for all:
    # the one that changes the fewest of the target's predictions.
    target = own[n_source:]
    lengths, sums = row_norms(target), target @ model.weights.T
    if not lengths.any():
        return Linear(model.weights * factors, model.offsets)
    exact = model.best(normalize(target))
    deciles = np.percentile(lengths[lengths > 0], [50, 40, 60, 30, 70, 20, 80, 10, 90])
    length = max(deciles, key=lambda d: np.sum((sums / d + model.offsets).argmax(axis=1) == exact))
    return Linear(model.weights * (factors / length), model.offsets)
