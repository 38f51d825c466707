"""The method, from the unadapted model to the adapted one.

1. Score the target: by a teacher, or else by its topics, or else by self-training.
2. Set the offsets, by the given balance or else by the shares that the unadapted model predicts.
3. Correct those scores by the target's labels, if it has any.
4. Fit one word model to them, and keep it unless the evidence favours the unadapted one. With a
   `SubspaceLearner`, those labels feed the class-aware cost, and the model lies in its subspace.

Where the word model is the weaker even on the source, logistic regression stands in for all four.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.special import softmax

from stiefel_da._classifier import fallback
from stiefel_da._classifier.balance import class_shares, prior_offsets, share_offsets
from stiefel_da._classifier.calibration import combine, fit_platt
from stiefel_da._classifier.fallback import Fallback, HeldOut
from stiefel_da._classifier.self_training import self_train
from stiefel_da._classifier.topics import SHARPNESS, label_topics
from stiefel_da._classifier.training_set import TINY, TrainingSet, standardize
from stiefel_da._classifier.unadapted import NEVER, fit_unadapted
from stiefel_da._classifier.word_model import fit_words, held_out_scores
from stiefel_da._core.folds import deal_folds
from stiefel_da._core.linear import Linear

if TYPE_CHECKING:  # They load the solver.
    from stiefel_da._classifier.subspace_model import SubspaceLearner
    from stiefel_da._projection.class_subspace import ClassSubspace

N_ROUNDS = 5
#: The expected class shares count as this many labels.
EXPECTED_COUNT = 10
#: Each costs a whole fit.
VALIDATION_FOLDS = 3
#: The source's weight beside a teacher's labels, which are nearly as good and of the right domain.
TAUGHT_SOURCE_WEIGHT = 0.3

BalanceFrom = Literal["given", "labels", "guess"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a fit gives. `StiefelClassifier` describes these as its attributes."""

    model: Linear
    unadapted: Linear
    prior: np.ndarray
    balance_from: BalanceFrom
    strategy: str
    fallback: Fallback | None = None
    held_out: HeldOut | None = None
    teacher_left_out: bool = False
    #: How often a word model that did not train on a document gives it the class it was taught.
    agreement: float | None = None
    #: The subspace that `model` lies in, if it was learned in one.
    subspace: "ClassSubspace | None" = None

    @property
    def messages(self) -> list[str]:
        notes = [fallback.TEACHER_LEFT_OUT] if self.teacher_left_out else []
        if self.fallback:
            notes += [fallback.REASONS[self.fallback], fallback.NOT_ADAPTED]
        return notes


@dataclass(frozen=True, eq=False)
class Adaptation:
    """One fit's data and settings.

    Attributes:
        data: Both domains.
        unadapted: A model of the source alone, without class weights.
        rng: Deals the folds and starts the clusters.
        prior: The target's balance, if it is known.
        class_weight: A weight for each class, or `"balanced"`.
        n_rounds: The rounds of self-training.
        basis: The subspace in which to look for topics. By default it is found if needed.
        learner: Fits the final model in a subspace. Without it, the word model is final.
    """

    data: TrainingSet
    unadapted: Linear
    rng: np.random.Generator
    prior: np.ndarray | None
    class_weight: np.ndarray | str
    n_rounds: int = N_ROUNDS
    basis: np.ndarray | None = None
    learner: "SubspaceLearner | None" = None

    def run(self, teacher: np.ndarray | None = None) -> Outcome:
        """Adapt, given any other model's probabilities of the source's classes for the target."""
        data = self.data
        if data.n_target < fallback.MIN_TARGET:
            return self._fall_back(Fallback.SMALL_TARGET)
        if teacher is not None:
            logits = np.full(self._opinion.shape, NEVER)
            logits[:, data.source_prior > 0] = SHARPNESS * standardize(np.log(teacher + TINY))
            if outcome := self._follow(logits, "teacher"):
                return self._validate(outcome, logits)
            return replace(self.run(), teacher_left_out=True)
        topics = label_topics(data, self._opinion, self.basis, self.rng)
        if outcome := self._follow(topics, "topics"):
            return self._validate(outcome, topics)
        if not fallback.regression_leads(data, self.rng):
            return self._validate(self._self_train())
        if len(data.labelled):
            return self._validate(self._regress())
        return self._fall_back(Fallback.WEAKER)

    @cached_property
    def _opinion(self) -> np.ndarray:
        """The unadapted model's scores for the target."""
        return self.unadapted.scores(self.data.documents[self.data.target])

    def _self_train(self) -> Outcome:
        # A document with no word of the source's says nothing about the balance.
        is_known = (self._opinion != self.unadapted.offsets).any(axis=1)
        data, guess = self.data, self._guess(self._opinion[is_known])
        source_scores, logits = self_train(data, self._shares(guess), self.n_rounds, self.rng)
        if not len(data.labelled):
            if not fallback.beats_chance(source_scores, data.source_votes):
                return self._fall_back(Fallback.UNLEARNABLE)
            if not fallback.are_related(logits, self._opinion):
                return self._fall_back(Fallback.DRIFTED)
        logits = self._under_prior(logits + share_offsets(logits, guess))
        return self._finish(self._corrected([logits]), None, "self-training")

    def _follow(self, guide: np.ndarray | None, strategy: str) -> Outcome | None:
        """Learn from the logits of a teacher or of the topics, if words can predict them at all."""
        if guide is None:
            return None
        data, logits = self.data, self._under_prior(guide)
        held_out = held_out_scores(data, self._votes(logits, strategy), self.rng)[data.target]
        if not fallback.are_related(held_out, guide):
            return None
        if len(data.labelled):  # The labels can then overrule the guide, in favour of words.
            shares = self._shares(self._guess(guide))
            own = self_train(data, shares, self.n_rounds, self.rng, start=held_out)[1]
            own += share_offsets(own, shares)
            # A guide that knows nothing of some class can only give self-training its start.
            logits = self._corrected([logits, own] if data.source_prior.all() else [own])
            held_out = held_out_scores(data, self._votes(logits, strategy), self.rng)[data.target]
        return self._finish(logits, held_out, strategy)

    def _regress(self) -> Outcome:
        """Logistic regression on the labels of both domains, with no pseudo-labels."""
        data, known = self.data, self.data.labels >= 0
        model = fit_unadapted(
            data.documents[known], data.labels[known], data.n_classes, data.weights[known]
        )
        logits = model.scores(data.documents[data.target])
        shift = 0 if self.prior is None else prior_offsets(logits, self.prior)
        return self._outcome(Linear(model.weights, model.offsets + shift), logits, "labels")

    def _votes(self, logits: np.ndarray, strategy: str) -> np.ndarray:
        votes = self.data.votes(logits)
        if strategy == "teacher":
            votes[self.data.source] *= TAUGHT_SOURCE_WEIGHT
        return votes

    def _corrected(self, candidates: list[np.ndarray]) -> np.ndarray:
        """The target's logits, given its labels."""
        data, rows = self.data, self.data.labelled
        if not len(rows):
            return candidates[0]
        return self._under_prior(combine(candidates, rows, data.one_hot(data.target_labels[rows])))

    def _finish(self, logits: np.ndarray, scores: np.ndarray | None, strategy: str) -> Outcome:
        """Fit one word model to the logits. It is calibrated on `scores`, by default its own."""
        data, votes = self.data, self._votes(logits, strategy)
        if self.learner:
            return self._finish_in_subspace(*self.learner.fit(votes), logits, strategy)
        words = fit_words(data, votes)
        if scores is None:
            scores = words.scores(data.documents[data.target]).astype(float)
        slope, offsets = fit_platt(scores, softmax(logits, axis=1))
        model = Linear(slope * words.weights.astype(float), slope * words.offsets + offsets)
        agreement = np.mean((slope * scores + offsets).argmax(axis=1) == logits.argmax(axis=1))
        return replace(self._outcome(model, logits, strategy), agreement=float(agreement))

    def _finish_in_subspace(
        self, words: Linear, subspace: "ClassSubspace", logits: np.ndarray, strategy: str
    ) -> Outcome:
        """Calibrate the subspace's discriminant on the logits."""
        data = self.data
        scores = words.scores(data.documents[data.target])
        slope, offsets = fit_platt(scores, softmax(logits, axis=1))
        if strategy == "self-training" and self.prior is None and not len(data.labelled):
            # These logits have the unadapted model's balance, which the shift has biased. In the
            # subspace each class's domains agree, so the discriminant's own boundary stands.
            offsets = np.log(data.source_prior)
            logits = slope * scores + offsets
        model = Linear(slope * words.weights, slope * words.offsets + offsets)
        return replace(self._outcome(model, logits, strategy), subspace=subspace)

    def _outcome(self, model: Linear, logits: np.ndarray, strategy: str) -> Outcome:
        """Add the balance, by default that of the target's `logits`, and the class weights."""
        prior = self.prior
        balance_from: BalanceFrom = "given"
        if prior is None:
            prior = softmax(logits, axis=1).mean(0) if len(logits) else self.data.source_prior
            balance_from = "labels" if len(self.data.labelled) and strategy != "none" else "guess"
        unadapted = self._weighted(self.unadapted, self.data.source_prior)
        return Outcome(self._weighted(model, prior), unadapted, prior, balance_from, strategy)

    def _validate(self, outcome: Outcome, guide: np.ndarray | None = None) -> Outcome:
        """Cross-validate on the target's labels, and keep the unadapted model if it wins.

        Each fold adapts afresh. The rounds' own held-out scores would flatter, since a label
        reaches the pseudo-labels of similar documents, and comes back from them.
        """
        data, rows = self.data, self.data.labelled
        if not len(rows):
            return outcome
        labels, documents = data.target_labels[rows], data.documents[data.target][rows]
        folds = deal_folds(labels, self.rng, VALIDATION_FOLDS)
        adapted = np.empty((len(rows), data.n_classes))
        for fold in np.unique(folds):
            held = folds == fold
            rest = replace(self, data=data.without_labels(rows[held]))
            otherwise = rest._regress if outcome.strategy == "labels" else rest._self_train
            model = (rest._follow(guide, outcome.strategy) or otherwise()).model
            adapted[held] = model.probabilities(documents[held])
        trial = HeldOut(labels, adapted, outcome.unadapted.probabilities(documents))
        if fallback.is_outscored(trial, self._class_weights(outcome.prior)):
            outcome = replace(outcome, model=outcome.unadapted, subspace=None)
            outcome = replace(outcome, strategy="none", fallback=Fallback.OUTSCORED)
        return replace(outcome, held_out=trial)

    def _guess(self, scores: np.ndarray) -> np.ndarray:
        """The shares that scores predict. A class that the source lacks has its labels' share."""
        data = self.data
        shares = class_shares(scores.argmax(axis=1), data.n_classes)
        of_labels = class_shares(data.target_labels[data.labelled], data.n_classes)
        shares = np.where(data.source_prior, shares, of_labels)
        return shares / shares.sum()

    def _shares(self, expected: np.ndarray) -> np.ndarray:
        """The shares of the pseudo-labels: the given ones, or `expected` updated by the labels."""
        if self.prior is not None:
            return self.prior
        labels = self.data.target_labels[self.data.labelled]
        counts = EXPECTED_COUNT * expected / expected.sum() + np.bincount(
            labels, minlength=len(expected)
        )
        return counts / counts.sum()

    def _under_prior(self, logits: np.ndarray) -> np.ndarray:
        return logits if self.prior is None else logits + prior_offsets(logits, self.prior)

    def _class_weights(self, prior: np.ndarray) -> np.ndarray:
        if isinstance(self.class_weight, str):
            return 1 / np.where(prior, prior, 1.0)
        return self.class_weight

    def _weighted(self, model: Linear, prior: np.ndarray) -> Linear:
        offsets = model.offsets + np.log(self._class_weights(prior))
        return Linear(model.weights, offsets - offsets.mean())

    def _fall_back(self, reason: Fallback) -> Outcome:
        """The unadapted model, corrected by Bayes's rule if the target's balance is known."""
        model, source_prior = self.unadapted, self.data.source_prior
        if self.prior is not None:
            shift = np.log(self.prior / np.where(source_prior, source_prior, 1.0))
            model = Linear(model.weights, model.offsets + shift)
        outcome = replace(self._outcome(model, self._opinion, "none"), fallback=reason)
        return replace(outcome, model=outcome.unadapted) if self.prior is None else outcome
