"""The class-aware extension of the paper's method, as a scikit-learn transformer."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from pymanopt_stochastic._threads import one_thread
from stiefel_da._class_aware.pseudo_labels import guess_labels
from stiefel_da._classifier.inputs import check_prior
from stiefel_da._core.domains import Domains, Matrix
from stiefel_da._core.validation import check_whole_number, is_auto, read_labels, warn_if_unlabelled
from stiefel_da._projection.class_subspace import auto_size, fit_subspace
from stiefel_da._projection.columns import UsedColumns
from stiefel_da._projection.linear_limit import search_space
from stiefel_da._projection.problem import check_components
from stiefel_da._projection.transformer import SubspaceTransformer


class ClassAwareProjection(SubspaceTransformer):
    """Project documents on a subspace that separates the classes, and in which the domains agree.

    It labels the target as `StiefelClassifier` does, refines those labels, and gives them to the
    cost of :class:`AdaptationProblem`. A classifier that is trained on the projected source then
    carries over to the target. Sparse input stays sparse.

    As the kernel's bandwidth grows, that cost becomes an eigenproblem. The fit starts from its
    solution among the documents' leading singular vectors and the classes' means, and takes a set
    number of `AdaptiveSGD` steps on the Stiefel manifold. It does not run to convergence.

    Args:
        n_components: The dimension of the subspace. ``"auto"`` is one more than the number of
            classes. With few features it is reduced so that a direction is dropped, but not below
            the number of classes minus one.
        target_prior: The target's class balance, as `StiefelClassifier` takes it. Without it, the
            balance is estimated from the target's labels, or else from predictions.
        n_rounds: The rounds in which the guessed labels are refined. With 0 they stay those of
            `StiefelClassifier`.
        max_iter: The solver's steps. ``"auto"`` reads the documents about twelve times, in 20 to
            200 steps. With 0, the result is the solver's start.
        use_target_labels: Read `y` on the target's rows too, except where it is None, NaN, blank,
            or -1 if that is not a class of the source. Those labels replace the guesses.
        random_state: Fixes the folds of self-training, and the solver's batches.

    Attributes:
        components_: Orthonormal rows, of shape (n_components, n_features), with those that
            separate the classes first. Only their span is learned.
        classes_: The labels that were learned from, sorted.
        pseudo_labels_: The class that each target row was taken to have, in the order of X.
        bandwidth_: The kernel's σ.
        cost_: The cost of `AdaptationProblem` at the result. It is never above the start's.
        n_iter_: The solver's steps.
        history_: The cost on a fixed sample, as a ``pymanopt_stochastic.History``.

    Examples:
        The first feature tells the class, and the second, which is larger, tells the domain.

        >>> X = [[-1, 5], [1, 5], [-1, 6], [1, 6], [-1, -5], [1, -5], [-1, -6], [1, -6]]
        >>> y = ["no", "yes", "no", "yes", None, None, None, None]
        >>> projection = ClassAwareProjection(1, random_state=0)
        >>> projection.fit(X, y, sample_domain=[0] * 4 + [-1] * 4).pseudo_labels_.tolist()
        ['no', 'yes', 'no', 'yes']
        >>> abs(projection.components_).round(1).tolist()
        [[1.0, 0.0]]
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        target_prior: Any = None,
        n_rounds: int = 5,
        max_iter: int | str = "auto",
        use_target_labels: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.target_prior = target_prior
        self.n_rounds = n_rounds
        self.max_iter = max_iter
        self.use_target_labels = use_target_labels
        self.random_state = random_state

    def fit(
        self, X: Matrix, y: ArrayLike, *, sample_domain: ArrayLike | None = None
    ) -> "ClassAwareProjection":
        """Learn the subspace.

        Args:
            X: All the documents, dense or sparse, of shape (n_samples, n_features).
            y: An entry for each row. Those of the target's rows are ignored, unless
                `use_target_labels` is set.
            sample_domain: For each row, 0 or more for a source domain and negative for the
                target. Several sources are pooled. Without it, only the classes are separated.
        """
        documents, domains = self._validate(X, sample_domain)
        (n_rows, n_features), source = documents.shape, domains[0]
        target = domains[1] if len(domains) == 2 else source[:0]
        readable = target if self.use_target_labels else target[:0]
        classes, known = read_labels(y, source, readable, n_rows)
        warn_if_unlabelled(known[readable])
        prior = check_prior(self.target_prior, classes)
        size: Any = self.n_components
        size = auto_size(len(classes), n_features) if is_auto(size) else size
        check_components(size, n_features)
        steps: Any = None if is_auto(self.max_iter) else self.max_iter
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

        columns = UsedColumns(documents, size)
        documents = columns.narrow(documents)
        space = search_space(documents, domains, size, len(classes))
        with one_thread():  # The products are small, and threads would cost more than they save.
            labels = guess_labels(documents, space, domains, known, prior, self.n_rounds, rng)
            found = fit_subspace(documents, domains, labels, space, size, rng, steps)

        validate_data(self, X, skip_check_array=True)  # Last, so a refused fit changes nothing.
        self.components_ = columns.widen(found.basis.T)
        self.classes_, self.pseudo_labels_ = classes, classes[labels[target]]
        self.bandwidth_, self.cost_, self.history_ = found.bandwidth, found.cost, found.history
        self.n_iter_ = found.history.iterations[-1]
        self._warn_if_rotation()
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _validate(self, X: Matrix, sample_domain: ArrayLike | None) -> tuple[Matrix, Domains]:
        check_whole_number("n_rounds", self.n_rounds, minimum=0)
        if not is_auto(self.max_iter):
            check_whole_number("max_iter", self.max_iter, minimum=0)
        return self._documents(X, sample_domain)
