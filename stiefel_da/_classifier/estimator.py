"""A classifier that adapts to an unlabelled target, and stays one linear model over words."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pymanopt_stochastic._threads import one_thread
from stiefel_da._classifier import inputs
from stiefel_da._classifier.fallback import HeldOut
from stiefel_da._classifier.fit import Adaptation
from stiefel_da._classifier.learner import Learner
from stiefel_da._classifier.topics import N_COMPONENTS, leading_directions
from stiefel_da._classifier.training_set import TrainingSet
from stiefel_da._core.attribution import contributions
from stiefel_da._core.domains import Matrix, content_order, split_domains
from stiefel_da._core.linear import Linear
from stiefel_da._core.validation import (
    check_whole_number,
    has_label,
    read_labels,
    warn_if_unlabelled,
)

SOLVER_STEPS = 100


class StiefelClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier for a target domain with few labels or none, from a labelled source.

    It labels the target by self-training, or by clustering where the classes are topics. It then
    fits one linear model to both domains: ridge regression in which each feature is scaled by its
    log-count ratio between the classes (Wang and Manning, 2012). If the evidence says that this is
    going wrong, it warns, and keeps the unadapted model, which is fitted to the source alone.

    The features may be dense or sparse, and sparse input stays sparse. The defaults suit tf-idf or
    standardised features. Clustering is tried only if no value is negative, and the target has 50
    rows for each class.

    Target labels train the model, calibrate its probabilities and set the class balance. They also
    score it, by three-fold cross-validation in which each fold adapts afresh. Balance and score
    need a random sample. So a rank test compares the labelled rows with the others, by the
    unadapted model's scores, and `fit` warns if they differ. That test cannot see every kind of
    selection. Five to eleven labels that are all of one class never count as a random sample. More
    do, if their rows rank like the others.

    To calibrate it with `CalibratedClassifierCV`, wrap the fitted model in `FrozenEstimator`, and
    pass only labelled target rows. skada's `DeepEmbeddedValidation` is not supported.

    Args:
        n_components: The dimension of the subspace in which the target is clustered. `"auto"`
            takes the target's 30 leading singular vectors. With a number, `StiefelProjection`
            learns the subspace, which is slower and no more accurate. 0 clusters the features
            themselves. Self-training does not depend on it.
        target_prior: The target's class balance, as a mapping from class to share or as shares in
            the order of `classes_`. The mean of `predict_proba` over the target then matches it.
            Without it or target labels, the balance is guessed from predictions.
        n_rounds: The rounds of self-training. Many rounds can drift from the classes to topics.
        use_target_labels: Learn from `y` on the target's rows too, except where it is None, NaN,
            blank, or -1 if that is not a class of the source. A label that only the target has
            becomes a class.
        class_weight: `"balanced"` aims at balanced accuracy, and so finds more of a rare class. A
            mapping gives the cost of missing each class. The probabilities are multiplied by the
            weights, so they are no longer calibrated.
        random_state: Makes a fit reproducible, whatever the order of the rows.

    Attributes:
        classes_: The labels that were learned from, sorted.
        coef_: The features' weights, of shape (n_classes, n_features), or (1, n_features) for two
            classes. `decision_function(X)` is exactly `X @ coef_.T + intercept_`.
        intercept_: One entry for each row of `coef_`.
        components_: Orthonormal rows that span the subspace, of shape (n_components, n_features).
        unadapted_coef_: The weights of logistic regression (C = 10) on the source alone.
        unadapted_intercept_: Its intercepts. Both models score in log-odds.
        source_prior_: The share of each class in the source.
        target_prior_: The share of each class in the target.
        balance_from_: Where that came from: `"given"`, `"labels"`, or `"guess"` if it rests on
            predictions alone.
        strategy_: Where the target's pseudo-labels came from: `"self-training"`, `"topics"`,
            `"teacher"` for `target_proba`, `"labels"` if it learned from known labels alone, or
            `"none"` if the model is the unadapted one.
        fallback_: Why the model is the unadapted one: `"small target"`, `"unlearnable source"`,
            `"weaker model"`, `"drifted"` or `"outscored"`. Otherwise None.
        guard_messages_: The sentences that `fit` warned with: why it did not adapt, or could not
            make full use of `target_proba` or of the target's labels.
        held_out_: With target labels, the named tuple `(labels, adapted, unadapted)`. It holds the
            labelled rows' classes as indices into `classes_`, and both models' probabilities,
            each computed without that row's label. Otherwise None.
        cv_score_: The adapted model's cross-validated accuracy on the target's labels, or None.
        cv_interval_: Its 95% Wilson interval. None also if the labels are not a random sample.

    Examples:
        The source has "good" and "bad". Only the target has "sturdy" and "flimsy".

        >>> from sklearn.feature_extraction.text import CountVectorizer
        >>> source = ["good plot", "bad plot"] * 20
        >>> target = ["good sturdy", "bad flimsy", "sturdy", "flimsy"] * 10
        >>> words = CountVectorizer().fit(source + target)
        >>> model = StiefelClassifier(random_state=0).fit(
        ...     words.transform(source + target),
        ...     ["praise", "blame"] * 20 + [None] * 40,
        ...     sample_domain=[0] * 40 + [-1] * 40,
        ... )
        >>> model.predict(words.transform(["sturdy", "flimsy"])).tolist()
        ['praise', 'blame']
    """

    __metadata_request__fit = {"sample_domain": True, "sample_weight": True, "target_proba": True}
    __metadata_request__score = {"sample_domain": True, "sample_weight": True, "allow_source": True}
    __metadata_request__predict = {"sample_domain": True}
    __metadata_request__predict_proba = {"sample_domain": True}
    __metadata_request__decision_function = {"sample_domain": True}

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        target_prior: Any = None,
        n_rounds: int = Learner.n_rounds,
        use_target_labels: bool = False,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.target_prior = target_prior
        self.n_rounds = n_rounds
        self.use_target_labels = use_target_labels
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        *,
        sample_domain: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        target_proba: ArrayLike | None = None,
    ) -> "StiefelClassifier":
        """Fit on both domains.

        Args:
            X: All the documents, dense or sparse, of shape (n_samples, n_features).
            y: An entry for each row. Those of the target's rows are ignored, unless
                `use_target_labels` is set.
            sample_domain: For each row, 0 or more for a source domain and negative for the
                target. Several sources are pooled. Without target rows, the model is unadapted.
            sample_weight: The weight of each row's label, relative to the source's mean weight. It
                is ignored on unlabelled rows, and a row of weight 0 counts as unlabelled. A weight
                of 2 is not quite two copies of a row, since copies can fall in different folds.
            target_proba: Another model's class probabilities for the target rows, to learn from
                in place of self-training. Its shape is (n_target_rows, n_classes), with the rows
                in the order of X and the columns in sorted order of the source's classes. A
                DataFrame's columns are matched by name, if they are the classes. Without target
                labels these probabilities are trusted, unless the features cannot predict them.
                Cross-validation splitters do not slice them, since they have fewer rows than X.
        """
        check_whole_number("n_rounds", self.n_rounds)
        given, X = X, check_array(X, "csr", dtype=[np.float64, np.float32], estimator=self)
        source, target = _split(sample_domain, X.shape[0])
        weights = inputs.check_sample_weight(sample_weight, X.shape[0])
        if not weights[source].any():
            raise ValueError("sample_weight is zero on every source row.")
        source = source[weights[source] > 0]
        readable = target[weights[target] > 0] if self.use_target_labels else target[:0]
        classes, labels = read_labels(y, source, readable, X.shape[0])
        prior = inputs.check_prior(self.target_prior, classes)
        class_weight = inputs.check_class_weight(self.class_weight, classes)
        proba = inputs.check_probabilities(
            target_proba, len(target), np.unique(classes[labels[source]])
        )
        warn_if_unlabelled(labels[readable])
        if len(target) == 0:
            warnings.warn(
                "No sample_domain marks a target row, so there is nothing to adapt to: fitting on "
                "the source alone. Pass 0 for each source row and -1 for each target row.",
                stacklevel=2,
            )

        ties = np.column_stack([labels, weights])
        source = source[content_order(X[source], *ties[source].T)]
        order = content_order(X[target], *ties[target].T, *([] if proba is None else proba.T))
        rows = np.concatenate([source, target[order]])
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        settings = {"rng": rng, "prior": prior, "n_rounds": self.n_rounds}
        # The products are small, and threads would cost more than they save.
        with one_thread():
            learner = Learner.on_features(
                X[rows], labels[rows], len(source), weights[rows], **settings
            )
            data = learner.data
            basis = self._subspace(data, rng)
            teacher = None if proba is None else lambda _: proba[order]
            outcome = Adaptation(learner, class_weight, basis).run(teacher)
        if len(target):
            outcome.warn()
        validate_data(self, given, skip_check_array=True)  # Last, so a refused fit changes nothing.
        self.classes_, self.components_ = classes, basis.T
        self.coef_, self.intercept_ = _coefficients(outcome.model)
        self.unadapted_coef_, self.unadapted_intercept_ = _coefficients(outcome.unadapted)
        self.source_prior_, self.target_prior_ = data.source_prior, outcome.prior
        self.balance_from_, self.strategy_ = outcome.balance_from, outcome.strategy
        self.fallback_, self.guard_messages_ = outcome.fallback, outcome.messages
        trial, as_given = outcome.held_out, np.argsort(order[data.labelled])
        self.held_out_ = trial and HeldOut(*(part[as_given] for part in trial))
        score: tuple[Any, Any] = trial.accuracy() if trial else (None, None)
        self.cv_score_, self.cv_interval_ = score[0], score[1] if outcome.is_sample else None
        return self

    def decision_function(self, X: Matrix, *, sample_domain: Any = None) -> np.ndarray:
        """`X @ coef_.T + intercept_`: for two classes, the log-odds of `classes_[1]`."""
        scores = self._check(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Matrix, *, sample_domain: Any = None) -> np.ndarray:
        """The class of each row, taken as a target document.

        Here and in the other predicting methods, `sample_domain` is unused. skada passes it.
        """
        best = _best(self._check(X) @ self.coef_.T + self.intercept_)
        return self.classes_[best]

    def predict_proba(self, X: Matrix, *, sample_domain: Any = None) -> np.ndarray:
        """The probability of each class, of shape (n_samples, n_classes)."""
        scores = self.decision_function(X)
        return expit(np.outer(scores, [-1, 1])) if scores.ndim == 1 else softmax(scores, axis=1)

    def score(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: Any = None,
        *,
        sample_domain: Any = None,
        allow_source: bool = True,
    ) -> float:
        """The accuracy on the rows that have a label, and not None, NaN or skada's mask of -1.

        `sample_domain` and `allow_source` are unused. skada's scorers pass them.
        """
        predicted = self.predict(X)
        check_consistent_length(predicted, y, sample_weight)
        kept = has_label(y, self.classes_)
        if not kept.any():
            raise ValueError("No row has a label to score. skada masks the target's with -1.")
        truth = np.array(y, dtype=object).ravel()[kept].tolist()
        weights = None if sample_weight is None else np.asarray(sample_weight)[kept]
        return float(accuracy_score(truth, predicted[kept], sample_weight=weights))

    def predict_unadapted(self, X: Matrix) -> np.ndarray:
        """What a model of the source alone predicts, to compare with `predict`."""
        best = _best(self._check(X) @ self.unadapted_coef_.T + self.unadapted_intercept_)
        return self.classes_[best]

    def contributions(self, X: Matrix, label: Any = None) -> sparse.csr_array:
        """Split each document's score exactly into its words' parts.

        Args:
            X: The documents, of shape (n_samples, n_features).
            label: The class whose score is split. By default it is `classes_[1]` where there
                are two classes, and each row's predicted class where there are more.

        Returns:
            A sparse array in the shape of X. A row's sum, plus the class's intercept, is its score
            in `decision_function`. The first of two classes has the second's score, negated.
        """
        X = self._check(X)
        names = self.classes_.tolist()
        if label is not None and label not in names:
            raise ValueError(f"label must be one of the classes {names}, not {label!r}.")
        weights = np.vstack([-self.coef_, self.coef_]) if len(names) == 2 else self.coef_
        if label is None and len(names) > 2:
            chosen = _best(X @ weights.T + self.intercept_)
        else:
            chosen = np.full(X.shape[0], 1 if label is None else names.index(label))
        return contributions(X, weights, chosen)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check(self, X: Matrix) -> Matrix:
        check_is_fitted(self, "coef_")
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _subspace(self, data: TrainingSet, rng: np.random.Generator) -> np.ndarray:
        """Orthonormal columns, of shape (n_features, n_components)."""
        documents, n_features = data.documents, data.documents.shape[1]
        if self.n_components == "auto":
            rows = documents[data.target] if data.n_target else documents
            return leading_directions(rows, min(N_COMPONENTS, n_features), rng)
        check_whole_number("n_components", self.n_components, minimum=0)
        if self.n_components == 0:
            return np.empty((n_features, 0))
        from stiefel_da._projection.estimator import StiefelProjection  # It loads the solver.

        domains = np.repeat([0, -1], [len(data.labels) - data.n_target, data.n_target])
        projection = StiefelProjection(
            self.n_components, max_iter=SOLVER_STEPS, random_state=rng.integers(2**31)
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No sample_domain")  # `fit` says so itself.
            warnings.filterwarnings("ignore", "The subspace keeps all")  # Topics show there too.
            projection.fit(
                normalize(documents.astype(float)),
                sample_domain=domains if data.n_target > 1 else None,
            )
        return projection.components_.T


def _split(sample_domain: ArrayLike | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    if sample_domain is None:
        return np.arange(n_rows), np.arange(0)
    source, target = split_domains(sample_domain, n_rows, min_documents=0)
    if len(source) == 0:
        raise ValueError(
            "There are no source rows: every sample_domain is negative. Give the labelled rows a "
            "sample_domain of 0 or more."
        )
    return source, target


def _coefficients(model: Linear) -> tuple[np.ndarray, np.ndarray]:
    """In scikit-learn's shapes, where two classes share one row."""
    coef, intercept = np.ascontiguousarray(model.weights), model.offsets
    if len(intercept) == 2:
        return np.diff(coef, axis=0), np.diff(intercept)
    return coef, intercept


def _best(scores: np.ndarray) -> np.ndarray:
    return (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)
