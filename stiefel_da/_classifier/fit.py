"""The method, from the unadapted model to the adapted one.

1. Label the target by a teacher, or else by its topics, or else by self-training, and fit a word
   model to those labels. Skip self-training if logistic regression beats the word model even on
   the source.
2. If the target has labels, average the candidate models by how well they predict those: the one
   that a teacher taught, the one fitted without it, and logistic regression on all the labels.
3. For the projection method, give the target's labels to the class-aware cost, and restrict the
   model to the subspace that minimises it.
4. Keep the result, unless the evidence favours the unadapted model.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.special import softmax
from sklearn.metrics import f1_score

from stiefel_da._classifier import fallback
from stiefel_da._classifier.calibration import trust
from stiefel_da._classifier.fallback import Fallback, HeldOut
from stiefel_da._classifier.learner import Candidate, Learner
from stiefel_da._classifier.topics import SHARPNESS, are_classes, label_topics, refine_by_em
from stiefel_da._classifier.training_set import TINY, TrainingSet, standardize
from stiefel_da._classifier.unadapted import NEVER
from stiefel_da._core.folds import deal_folds, first_equal
from stiefel_da._core.intervals import are_of_one_class, could_be_random
from stiefel_da._core.linear import Linear

if TYPE_CHECKING:  # They load the solver.
    from stiefel_da._classifier.subspace_model import SubspaceLearner
    from stiefel_da._projection.class_subspace import ClassSubspace

#: The folds that score the model on the target's labels. Each costs a whole fit.
VALIDATION_FOLDS = 3

#: From the labels that may be read to probabilities of the source's classes for the target.
Teacher = Callable[[TrainingSet], np.ndarray]
BalanceFrom = Literal["given", "labels", "guess"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a fit gives. `StiefelClassifier` describes these as its attributes."""

    model: Linear
    unadapted: Linear
    prior: np.ndarray
    balance_from: BalanceFrom
    strategy: str
    agreement: float | None
    #: The subspace that `model` lies in, if it was learned in one.
    subspace: "ClassSubspace | None"
    fallback: Fallback | None = None
    notes: tuple[str, ...] = ()
    held_out: HeldOut | None = None
    #: With target labels: plain regression given them too, and its held-out probabilities.
    regression: tuple[Linear, np.ndarray] | None = None
    is_sample: bool = True
    #: The weight that the target's labels gave the model that the teacher taught.
    teacher_weight: float | None = None

    @property
    def messages(self) -> list[str]:
        reasons = [fallback.REASONS[self.fallback], fallback.NOT_ADAPTED] if self.fallback else []
        return [*self.notes, *reasons]

    def warn(self) -> None:
        """Give the messages to the caller of an estimator's `fit`."""
        if self.messages:
            warnings.warn(" ".join(self.messages), fallback.GuardWarning, stacklevel=3)


@dataclass(frozen=True, eq=False)
class Adaptation:
    """One fit.

    Attributes:
        learner: The data, and the settings that every candidate shares.
        class_weight: A weight for each class, or `"balanced"`.
        basis: The subspace in which to look for topics. By default it is found if needed.
        projection: Fits the final model in a subspace. Without it, the word model is final.
        trusts_teacher: If not, a teacher has only the weight that the target's labels give it.
    """

    learner: Learner
    class_weight: np.ndarray | str
    basis: np.ndarray | None = None
    projection: "SubspaceLearner | None" = None
    trusts_teacher: bool = True

    def run(self, teacher: Teacher | None = None) -> Outcome:
        learner, data = self.learner, self.learner.data
        if data.n_target < fallback.MIN_TARGET:
            if len(data.labelled):  # They teach, but are too few to tell a score or the balance.
                few = replace(self, learner=replace(learner, is_sample=False))
                return replace(few._outcome(learner.regress()), notes=(fallback.LABELS_ALONE,))
            return self._fall_back(Fallback.SMALL_TARGET)
        if learner.is_sample and not could_be_random(learner.unadapted_scores, data.target_labels):
            return replace(self, learner=replace(learner, is_sample=False)).run(teacher)

        teacher = teacher if self.trusts_teacher or learner.is_sample else None
        pupil = teacher and learner.follow(lambda data: _as_logits(teacher, data), "teacher")
        if len(data.labelled):
            outcome = self._with_labels(pupil)
        elif found := pupil or self._own():
            failure = self._failure(found)
            outcome = self._fall_back(failure) if failure else self._finish(found)
        else:
            outcome = self._fall_back(Fallback.WEAKER)
        is_lopsided = are_of_one_class(data.target_labels[data.labelled])
        applies = {
            fallback.NO_SAMPLE: not learner.is_sample,
            fallback.ONE_CLASS: is_lopsided and outcome.balance_from == "labels",
            fallback.TEACHER_LEFT_OUT: teacher and not pupil,
        }
        notes = *outcome.notes, *filter(applies.get, applies)
        return replace(outcome, notes=notes, is_sample=learner.is_sample)

    def _own(self) -> Candidate | None:
        """The best model without a teacher, or None if that is plain regression."""
        learner, topics = self.learner, self._topics()
        if topics is not None and (candidate := learner.follow(lambda _: topics, "topics")):
            return candidate
        return (
            None if fallback.regression_leads(learner.data, learner.rng) else learner.self_train()
        )

    def _topics(self) -> np.ndarray | None:
        """Logits from the target's clusters, or None if those are not its classes."""
        learner, data, scores = self.learner, self.learner.data, self.learner.unadapted_scores
        topics = label_topics(data, scores, self.basis, learner.rng)
        if topics is None or not are_classes(topics, learner.self_trained):
            return None
        if len(data.labelled):  # These logits serve every fold, so they must not know its labels.
            learner = replace(learner, data=data.without_labels(data.labelled))
        # By the luck of k-means a whole cluster can go to the wrong class, and EM leaves it there.
        # A second start outvotes that.
        return (topics + refine_by_em(data, learner.self_trained, scores)) / 2

    def _failure(self, candidate: Candidate) -> Fallback | None:
        """Without labels, only an unlearnable source or a drift shows that self-training failed."""
        learner = self.learner
        if candidate.strategy == "self-training":
            if not fallback.is_learnable(learner.data):
                return Fallback.UNLEARNABLE
            if not fallback.are_related(learner.self_trained, learner.unadapted_scores):
                return Fallback.DRIFTED
        return None

    def _with_labels(self, pupil: Candidate | None) -> Outcome:
        """A few labels cannot show that self-training failed, so it is checked as without them."""
        own, are_few = self._own(), trust(len(self.learner.data.labelled)) < 1
        failure = self._failure(own) if own and are_few and not pupil else None
        default = 1 if pupil and not self.trusts_teacher else 0
        candidates = [] if failure else filter(None, [pupil, own])
        outcome = self._cross_validate([*candidates, self.learner.regress()], default)
        notes = [f"{fallback.REASONS[failure]} {fallback.REGRESSED}"] if failure else []
        return replace(outcome, notes=tuple(notes))

    def _cross_validate(self, candidates: list[Candidate], default: int) -> Outcome:
        """Weigh the candidates, the last of them plain regression, and score their mix.

        The `default` one has whatever weight the labels are too few to decide.
        Each fold adapts afresh. The rounds' own held-out scores would flatter, since a label
        reaches the pseudo-labels of similar documents, and comes back from them.
        """
        learner, data = self.learner, self.learner.data
        rows = data.labelled
        labels, documents = data.target_labels[rows], data.documents[data.target][rows]
        folds = deal_folds(labels, learner.rng, VALIDATION_FOLDS)
        folds = folds[first_equal(data.originals[rows])]  # Copies are held out together.
        trials, guesses = [], np.empty((len(candidates), len(rows)), int)
        for held in (folds == fold for fold in np.unique(folds)):
            rest = replace(self, learner=replace(learner, data=data.without_labels(rows[held])))
            refitted = list(map(rest.learner.again, candidates))
            guesses[:, held] = [rest._outcome(c).model.best(documents[held]) for c in refitted]
            trials.append((held, rest, refitted))

        def weights(kept: np.ndarray) -> np.ndarray:
            share, usual = learner.is_sample * trust(len(rows)), np.eye(len(candidates))[default]
            return share * _merits(labels[kept], guesses[:, kept]) + (1 - share) * usual

        adapted, plain = np.empty((2, len(rows), data.n_classes))
        for held, rest, refitted in trials:
            mixed = rest._finish(rest._mix(refitted, weights(~held)))
            adapted[held] = mixed.model.probabilities(documents[held])
            plain[held] = rest._outcome(refitted[-1]).model.probabilities(documents[held])

        shares = weights(folds >= 0)
        outcome = self._finish(self._mix(candidates, shares))
        trial = HeldOut(labels, adapted, outcome.unadapted.probabilities(documents))
        is_telling = learner.is_sample and trust(len(rows)) == 1
        if is_telling and fallback.is_outscored(trial, self._class_weights(outcome.prior)):
            outcome = replace(outcome, model=outcome.unadapted, subspace=None)
            outcome = replace(outcome, strategy="none", fallback=Fallback.OUTSCORED)
        elif outcome.strategy == "teacher" and learner.is_sample:
            outcome = replace(outcome, teacher_weight=float(shares[0]))
        regression = self._outcome(candidates[-1]).model, plain
        return replace(outcome, held_out=trial, regression=regression)

    def _mix(self, candidates: list[Candidate], shares: np.ndarray) -> Candidate:
        """The weighted mean of the candidates' log-odds, which is one linear model again."""
        parts = zip(
            *((c.model.weights, c.model.offsets, c.logits) for c in candidates), strict=True
        )
        weights, offsets, logits = (np.tensordot(shares, part, 1) for part in parts)
        model = self.learner.with_prior(Linear(weights, offsets))
        return replace(candidates[0], model=model, logits=logits)

    def _finish(self, candidate: Candidate) -> Outcome:
        """For the projection method, restrict the model to the subspace of its own labels."""
        if not self.projection or candidate.strategy == "labels":
            return self._outcome(candidate)
        votes = self.learner.votes(candidate.logits, candidate.strategy, soft=False)
        model, subspace = self.projection.fit(candidate.model, votes)
        outcome = self._outcome(replace(candidate, model=self.learner.with_prior(model)))
        return replace(outcome, subspace=subspace)

    def _outcome(self, found: Candidate) -> Outcome:
        """Add the balance, by default that of the target's logits, and the class weights."""
        learner, data, prior = self.learner, self.learner.data, self.learner.prior
        origin: BalanceFrom = "given"
        if prior is None:
            prior = softmax(found.logits, axis=1).mean(0) if data.n_target else data.source_prior
            is_measured = len(data.labelled) and learner.is_sample and found.strategy != "none"
            origin = "labels" if is_measured else "guess"
        model = self._weighted(found.model, prior)
        unadapted = self._weighted(learner.unadapted, data.source_prior)
        return Outcome(model, unadapted, prior, origin, found.strategy, found.agreement, None)

    def _class_weights(self, prior: np.ndarray) -> np.ndarray:
        if isinstance(self.class_weight, str):
            return 1 / np.where(prior, prior, 1.0)
        return self.class_weight

    def _weighted(self, model: Linear, prior: np.ndarray) -> Linear:
        offsets = model.offsets + np.log(self._class_weights(prior))
        return Linear(model.weights, offsets - offsets.mean())

    def _fall_back(self, reason: Fallback) -> Outcome:
        """The unadapted model, corrected by Bayes's rule if the target's balance is known."""
        learner, model, known = self.learner, self.learner.unadapted, self.learner.data.source_prior
        if learner.prior is not None:
            shift = np.log(learner.prior / np.where(known, known, 1.0))
            model = Linear(model.weights, model.offsets + shift)
        outcome = self._outcome(Candidate(model, learner.unadapted_scores, "none"))
        model = outcome.unadapted if learner.prior is None else outcome.model
        return replace(outcome, model=model, fallback=reason)


def _as_logits(teacher: Teacher, data: TrainingSet) -> np.ndarray:
    logits = np.full((data.n_target, data.n_classes), NEVER)
    logits[:, data.source_prior > 0] = SHARPNESS * standardize(np.log(teacher(data) + TINY))
    return logits


def _merits(labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Exponential weights by macro-F1: on 100 labels, a lead of 10 points is a factor of e.

    Weights fitted by likelihood, or offsets fitted anew, would give the rare classes up.
    """
    present = np.unique(labels)
    scores = [
        len(row) and f1_score(labels, row, labels=present, average="macro") for row in guesses
    ]
    return softmax(np.sqrt(len(labels)) * np.array(scores))
