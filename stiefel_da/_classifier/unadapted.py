"""The model to beat, and to fall back on: logistic regression on the known labels."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from stiefel_da._core.domains import Matrix
from stiefel_da._core.linear import Linear
from stiefel_da._core.logistic import logistic_regression

INVERSE_PENALTY = 10
#: L-BFGS keeps some 25 copies of the weights. Past this many, Newton's method is leaner and faster.
MANY_WEIGHTS = 200_000
#: The offset of a class that the source lacks, which is then never predicted.
NEVER = -30.0


def fit_unadapted(
    documents: Matrix, labels: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> Linear:
    """Fit the leading rows that have `labels` other than -1, which may lack some classes."""
    known = np.flatnonzero(labels >= 0)
    is_large = n_classes > 2 and n_classes * documents.shape[1] > MANY_WEIGHTS
    regression = logistic_regression(
        INVERSE_PENALTY, solver="newton-cg" if is_large else "lbfgs", max_iter=300
    )
    with warnings.catch_warnings():
        # On unscaled features it converges slowly, and the caller has no setting to change.
        warnings.simplefilter("ignore", ConvergenceWarning)
        rows = documents[known].astype(np.float32 if is_large else float)
        regression.fit(rows, labels[known], None if weights is None else weights[known])
    fitted = Linear.from_scikit_learn(regression.coef_, regression.intercept_)
    model = Linear(np.zeros((n_classes, documents.shape[1])), np.full(n_classes, NEVER))
    model.weights[regression.classes_] = fitted.weights
    model.offsets[regression.classes_] = fitted.offsets
    return model
