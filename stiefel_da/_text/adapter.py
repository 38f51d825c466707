"""From raw texts of two domains to an explained classifier."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from pymanopt_stochastic._threads import one_thread
from stiefel_da._classifier import inputs
from stiefel_da._classifier.fallback import REASONS
from stiefel_da._classifier.fit import Adaptation, Outcome
from stiefel_da._classifier.learner import Learner
from stiefel_da._classifier.training_set import TrainingSet
from stiefel_da._core.atomic import write_whole
from stiefel_da._core.intervals import could_be_random
from stiefel_da._core.linear import Linear
from stiefel_da._core.validation import check_whole_number, is_missing
from stiefel_da._core.wording import counted
from stiefel_da._explain.comparison import Comparison, compare
from stiefel_da._explain.examples import Example, explain_document
from stiefel_da._explain.explanation import Explanation
from stiefel_da._explain.findings import FitRecord, explain
from stiefel_da._explain.teaching import Teaching
from stiefel_da._text import model_file
from stiefel_da._text.labels import check_source_classes, check_types, label_array, unknown_labels
from stiefel_da._text.numbers import check_not_numbers
from stiefel_da._text.rows import rows_to_fit
from stiefel_da._text.teacher.encoder import make_encoder
from stiefel_da._text.teacher.teaching import consult
from stiefel_da._text.text_id import text_id
from stiefel_da._text.unadapted import fit_on_own_terms
from stiefel_da._words.corpus import Corpus, as_list, as_texts
from stiefel_da._words.vocabulary import choose_vocabulary, tf_idf
from stiefel_da._words.word_model import WordModel

_CLASS_ADVICE = "Correct each label, or declare a class that you mean in added_classes."


class TextAdapter(BaseEstimator):
    """Learn from one domain's labelled texts to classify another's, with a linear word model.

    Texts become tf-idf rows of words and word pairs, in any language. The method of
    `StiefelClassifier` then labels the target, and fits a weight for each word.

    Args:
        method: `"words"` stops there. `"projection"` minimises the class-aware cost of
            `AdaptationProblem` among that model's own directions and ten leading topics, and
            restricts the model to the resulting subspace. That is about as accurate and still
            linear in words, and `explain().subspace` describes its axes.
        teacher: A sentence embedding that labels the target for the word model to learn from.
            Give a sentence-transformers model, its name or its folder, or any function from a list
            of texts to an array of vectors. Only `fit` uses it. A random sample of target labels
            decides how much it counts. Without one, it is used only if it beats words on the source
            by more than a standard error. Texts are prefixed with the model's classification or
            default prompt, or with `"query: "` for an e5 model. A model's vectors are cached on
            disk, so an interrupted fit resumes its encoding. A function's are not.
        target_prior: The target's class balance, such as `{"spam": 0.1, "ham": 0.9}`. Without it
            or target labels, the balance is guessed from predictions.
        class_weight: `"balanced"` finds more of a rare class. A mapping gives the cost of missing
            each class.
        random_state: Makes a fit reproducible, whatever the order of the texts.

    Attributes:
        classes_: The labels that were learned from, sorted.
        teaching_: How the teacher scored and whether it was used, or None without one.
        fallback_: Why the model is the unadapted one, as in `StiefelClassifier`, or None. `fit`
            warns of it too.
        text_columns_: The columns that `stiefel-da predict` tries in order. Columns to join are
            one entry, with line breaks between them. `fit` leaves it empty, and `stiefel-da adapt`
            sets it before saving.

    Examples:
        >>> books = ["a great read", "great plot", "an awful read", "awful plot"] * 5
        >>> labels = ["good", "good", "bad", "bad"] * 5
        >>> pans = ["great pan, sturdy", "awful pan, flimsy", "great, sturdy", "awful, flimsy"] * 5
        >>> adapter = TextAdapter(random_state=0).fit(books, labels, pans)
        >>> adapter.predict(["A great pot", "An awful pot"]).tolist()
        ['good', 'bad']
        >>> adapter.explain().word("sturdy").target_count
        10
    """

    # A fit leaves a record, from which the explanation is made on demand. A file holds the latter.
    _record: FitRecord | None
    _explanation: Explanation | None

    def __init__(
        self,
        *,
        method: str = "projection",
        teacher: Any = None,
        target_prior: Any = None,
        class_weight: Any = None,
        random_state: int | None = None,
    ) -> None:
        self.method = method
        self.teacher = teacher
        self.target_prior = target_prior
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self,
        source_texts: Iterable[str],
        source_labels: Iterable[Any],
        target_texts: Iterable[str],
        *,
        source_names: Iterable[Any] | None = None,
        target_labels: Iterable[Any] | None = None,
        random_sample: bool = True,
        added_classes: Iterable[Any] = (),
    ) -> "TextAdapter":
        """Adapt to the target.

        Args:
            source_texts: The labelled documents. One without a text or a label is left out, with a
                warning.
            source_labels: The class of each, as all strings or all whole numbers.
            target_texts: The documents to adapt to. Empty ones are skipped, and so are unlabelled
                copies of a text beyond the tenth.
            source_names: The name of each source document's domain, where there are several. They
                are pooled, and `explain().distances` says which is closest to the target.
            target_labels: For each target text its class, or None where that is unknown. They
                should be a random sample, such as `suggest` draws. `explain().comparison` then
                holds the cross-validated score.
            random_sample: Pass False if you chose the labelled texts. The model still learns from
                them, but they do not set the class balance or give a verdict.
            added_classes: Labels that are meant as classes of their own. Otherwise it is an error
                if the source lacks a target label, or seems to have one class under two names.
        """
        if self.method not in ("words", "projection"):
            raise ValueError(f"method must be 'words' or 'projection', not {self.method!r}.")
        source, source_labels, names = _usable_source(source_texts, source_labels, source_names)
        all_targets = as_texts(target_texts, "target_texts")
        target = [text for text in all_targets if text]
        check_not_numbers(source, "source_texts")
        check_not_numbers(target, "target_texts")
        added = as_list(added_classes, "added_classes")
        check_source_classes(source_labels.tolist(), names.tolist(), added, _CLASS_ADVICE)
        if target_labels is None:
            target_labels = [None] * len(all_targets)
        allowed = [*np.unique(source_labels).tolist(), *added]
        known = _class_of_each(all_targets, "target_labels", target_labels, allowed)
        classes, labels = _numbered([*source_labels.tolist(), *compress(known, all_targets)])
        prior = inputs.check_prior(self.target_prior, classes)
        class_weight = inputs.check_class_weight(self.class_weight, classes)
        corpus = Corpus.from_texts(source, target)
        order = rows_to_fit(source + target, labels, n_source := len(source))
        vocabulary, columns = choose_vocabulary(corpus.terms, corpus.counts[order])
        rows = tf_idf(corpus.counts[:, columns][order], vocabulary.idf)
        data = TrainingSet(rows, labels[order], n_source)

        teaching = teacher = projection = comparison = same_labels = None
        if self.teacher is not None:
            teaching, teacher = consult(make_encoder(self.teacher), source, target, data, order)
        regression = partial(fit_on_own_terms, rows, vocabulary.idf, n_source, len(classes))
        with one_thread():
            unadapted = regression(data.labels[data.source])
            rng, is_sample = self._generator(), random_sample or not len(data.labelled)
            learner = Learner(data, unadapted, regression, rng, prior, is_sample=is_sample)
            if self.method == "projection":
                from stiefel_da._classifier.subspace_model import SubspaceLearner  # The solver.

                projection = SubspaceLearner(data, learner.rng)
            passed = bool(teaching and teaching.used)
            fit = Adaptation(learner, class_weight, projection=projection, trusts_teacher=passed)
            outcome = fit.run(teacher)
        outcome.warn()
        if outcome.held_out and outcome.regression:
            same_labels, held_out = outcome.regression
            originals = data.originals[data.labelled]
            comparison = compare(classes, *outcome.held_out, held_out, outcome.is_sample, originals)

        record = FitRecord(
            corpus=corpus,
            columns=columns,
            source_texts=source,
            source_labels=labels[data.source],
            source_names=names,
            source_balance=data.source_prior,
            target_balance=outcome.prior,
            target_texts=all_targets,
            target_labels=labels[data.target],
            safeguards=outcome.messages,
            teaching=teaching and _concluded(teaching, outcome, data.n_target),
            is_adapted=outcome.fallback is None,
            balance_from=outcome.balance_from,
            comparison=comparison,
            method=self.method,
            subspace=outcome.subspace,
        )
        self._model = WordModel(vocabulary, classes, outcome.model, outcome.unadapted, same_labels)
        self._record, self._explanation = record, None
        self._labelled_ids = set(map(text_id, compress(target, labels[data.target] >= 0)))
        self.text_columns_: list[str] = []
        self.classes_, self.teaching_, self.fallback_ = classes, record.teaching, outcome.fallback
        return self

    def suggest(self, texts: Iterable[str], n: int = 100) -> np.ndarray:
        """The positions of up to `n` texts to label next. It needs no fit.

        They are a random sample in random order, since only that measures the class balance and
        the accuracy. Empty texts, repeats, and those whose labels `fit` had are skipped.
        """
        check_whole_number("n", n, minimum=0)
        texts, seen = as_texts(texts, "texts"), {"", *getattr(self, "_labelled_ids", ())}
        first: dict[str, int] = {}
        for position in self._generator().permutation(len(texts)):
            if len(first) == n:
                break
            if (key := text_id(texts[position])) not in seen:
                first.setdefault(key, position)
        return np.array(list(first.values()), dtype=int)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _rows(self, texts: Iterable[str]) -> sparse.csr_array:
        check_is_fitted(self)
        return self._model.vocabulary.transform(as_texts(texts, "texts"))

    def predict(self, texts: Iterable[str], *, adapted: bool = True) -> np.ndarray:
        """Each text's class. All texts with no known word get one class, by the model's intercepts.

        With `adapted=False` it uses the model of the source alone.
        """
        best = self.predict_proba(texts, adapted=adapted).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, texts: Iterable[str], *, adapted: bool = True) -> np.ndarray:
        """Each text's probabilities, in the order of `classes_`."""
        rows = self._rows(texts)
        return (self._model.adapted if adapted else self._model.unadapted).probabilities(rows)

    def compare(
        self, texts: Iterable[str], labels: Iterable[Any], *, added_classes: Iterable[Any] = ()
    ) -> Comparison:
        """Say whether adapting helped, from those of the texts that have a label.

        Target texts whose labels `fit` had are skipped. A label must be a class, or among
        `added_classes`: texts of a class that the model did not learn count as errors.
        """
        check_is_fitted(self)
        model, own, given = self._model, self.classes_.tolist(), as_texts(texts, "texts")
        allowed = list(dict.fromkeys([*own, *as_list(added_classes, "added_classes")]))
        ids = np.array([text_id(text) for text in given if text])
        known = compress(_class_of_each(given, "labels", labels, allowed), given)
        truth = [None if at in self._labelled_ids else y for at, y in zip(ids, known, strict=True)]
        classes = [label for label in allowed if label in own or label in truth]
        right = np.array([-1 if label is None else classes.index(label) for label in truth])
        if not len(kept := np.flatnonzero(right >= 0)):
            raise ValueError(
                "No text has a label that fit did not learn from. Label some, a few hundred if you "
                "can. For the labels that fit had, explain().comparison is cross-validated."
            )
        rows = self._rows(filter(None, given))

        def shares(linear: Linear) -> np.ndarray:
            return np.pad(linear.probabilities(rows[kept]), [(0, 0), (0, len(classes) - len(own))])

        adapted, unadapted = shares(model.adapted), shares(model.unadapted)
        same_labels = shares(model.regression) if model.regression else None
        # An unlearned class has no scores to rank by, so the last learned one stands in.
        is_sample = could_be_random(model.unadapted.scores(rows), right.clip(max=len(own) - 1))
        models = adapted, unadapted, same_labels
        return compare(np.array(classes), right[kept], *models, is_sample, ids[kept])

    def explain(self) -> Explanation:
        """What adapting did. The first call after `fit` takes some seconds."""
        check_is_fitted(self)
        if self._explanation is None:
            assert self._record is not None
            self._explanation = explain(self._model, self._record)
        return self._explanation

    def explain_text(self, text: str, *, adapted: bool = True) -> Example:
        """One text's prediction, split into the contributions of its words."""
        check_is_fitted(self)
        return explain_document(self._model, as_texts([text], "text")[0], adapted=adapted)

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Write the model and its explanation to a path or an open file, with no pickle."""
        explanation, ids = self.explain(), sorted(self._labelled_ids)
        saved = model_file.Saved(self._model, explanation, self.text_columns_, ids)
        content = model_file.to_bytes(saved)
        if isinstance(path, (str, os.PathLike)):
            write_whole({Path(path): content})
        else:
            path.write(content)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | BinaryIO) -> "TextAdapter":
        """Open a file that `save` or `stiefel-da adapt` wrote. Nothing in it is executed."""
        if isinstance(path, (str, os.PathLike)):
            with open(path, "rb") as file:
                model, explanation, columns, ids = model_file.read(file, os.fspath(path))
        else:
            model, explanation, columns, ids = model_file.read(path, "The file")
        adapter = cls(method=explanation.method)
        adapter._model, adapter._record, adapter._explanation = model, None, explanation
        adapter.classes_, adapter.teaching_ = model.classes, explanation.teaching
        adapter.text_columns_, adapter._labelled_ids = columns, set(ids)
        adapter.fallback_ = next((f for f in REASONS if REASONS[f] in explanation.safeguards), None)
        return adapter


def _aligned(texts: list[str], **columns: Iterable[Any]) -> list[list[Any]]:
    """The texts and the other columns as lists, checked to be of one length."""
    lists = {name: as_list(values, name) for name, values in columns.items()}
    for name, values in lists.items():
        if len(values) != len(texts):
            raise ValueError(
                f"There are {len(texts):,} texts, but {name} has length {len(values):,}. "
                "Give one entry for each text."
            )
    return [texts, *lists.values()]


def _class_of_each(
    texts: list[str], name: str, labels: Iterable[Any], classes: list[Any]
) -> list[Any]:
    """Each text's label as `classes` has it, so 1 for 1.0, or None."""
    given = [None if is_missing(y) else y for y in _aligned(texts, **{name: labels})[1]]
    allowed = [None, *classes]
    if unknown := [(y, f"{name}[{at}]") for at, y in enumerate(given) if y not in allowed]:
        check_types([*classes, *(label for label, _ in unknown)], f"The source with {name}")
        raise ValueError(
            f"In {name}, {unknown_labels(unknown, classes)}. {_CLASS_ADVICE} None means no label."
        )
    return [allowed[allowed.index(label)] for label in given]


def _numbered(labels: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each label's position among them, or -1 for None."""
    is_known, numbers = np.array([y is not None for y in labels]), np.full(len(labels), -1)
    known = label_array(list(compress(labels, is_known)), "The source with target_labels")
    classes, numbers[is_known] = np.unique(known, return_inverse=True)
    return classes, numbers


def _concluded(teaching: Teaching, outcome: Outcome, n_target: int) -> Teaching:
    """A teacher's trial on the source, and what then became of its labels."""
    if outcome.strategy == "teacher":
        taught = replace(teaching, used=True, weight=outcome.teacher_weight)
        return replace(taught, agreement=outcome.agreement, n_held_out=n_target)
    return replace(teaching, used=False, overruled=teaching.used)


def _usable_source(
    source_texts: Iterable[str], source_labels: Iterable[Any], source_names: Iterable[Any] | None
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The texts, labels and domain names of the documents that have a text and a label."""
    texts = as_texts(source_texts, "source_texts")
    if source_names is None:
        source_names = ["source"] * len(texts)
    texts, labels, names = _aligned(texts, source_labels=source_labels, source_names=source_names)
    kept = [i for i, text in enumerate(texts) if text and not is_missing(labels[i])]
    checked = label_array([labels[i] for i in kept])
    if left_out := len(texts) - len(kept):
        warnings.warn(
            f"Left out {counted(left_out, 'source document')} with no text or no label.",
            stacklevel=3,
        )
    return [texts[i] for i in kept], checked, np.array([str(names[i]) for i in kept])
