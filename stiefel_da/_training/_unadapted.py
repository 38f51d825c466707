"""The model to beat, and to fall back on: logistic regression on the source alone."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from .._domains import Matrix
from ._word_model import Linear


def fit_unadapted(documents: Matrix, labels: np.ndarray) -> Linear:
    with warnings.catch_warnings():
        # On unscaled features it converges slowly, and the caller has no setting to change.
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = LogisticRegression(C=10, max_iter=300).fit(documents, labels)
    weights, offsets = fitted.coef_.T, fitted.intercept_
    if len(offsets) == 1:
        return Linear(weights * [-0.5, 0.5], offsets * [-0.5, 0.5])
    return Linear(weights, offsets)
