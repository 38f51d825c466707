"""A task's rows, made once and cached, since tokenising takes longer than adapting."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Memory
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from tasks import TASKS, take

from stiefel_da._classifier.unadapted import fit_unadapted
from stiefel_da._core.linear import Linear
from stiefel_da._text.unadapted import fit_on_own_terms
from stiefel_da._words.corpus import Corpus
from stiefel_da._words.vocabulary import choose_vocabulary, tf_idf

memory = Memory("results/classifier", verbose=0)


class Prepared(NamedTuple):
    """The source's rows and then the target's."""

    rows: Any
    labels: np.ndarray
    n_source: int
    n_classes: int
    #: scikit-learn's own counts of words and pairs, for plain regression. None if there is no text.
    counts: Any = None
    idf: Any = None

    def regression(self, labels: np.ndarray) -> Linear:
        if self.idf is None:
            return fit_unadapted(self.rows, labels, self.n_classes)
        return fit_on_own_terms(self.rows, self.idf, self.n_source, self.n_classes, labels)


@memory.cache
def prepare(name: str, data: Path) -> Prepared:
    """What `TextAdapter.fit`, or for features `StiefelClassifier.fit`, does before it adapts."""
    source, target = TASKS[name](data)
    if is_text := isinstance(source.data, list):
        source, target = (
            take(side, np.flatnonzero([text.strip() != "" for text in side.data]))
            for side in (source, target)
        )
    classes, labels = np.unique([*source.labels, *target.labels], return_inverse=True)
    known = labels[: len(source.labels)]
    if not is_text:
        sides = [source.data, target.data]
        rows = normalize(sparse.vstack(sides)) if sparse.issparse(sides[0]) else np.vstack(sides)
        return Prepared(rows, labels, len(known), len(classes))
    corpus = Corpus.from_texts(source.data, target.data)
    vocabulary, columns = choose_vocabulary(corpus.terms, corpus.counts)
    rows = tf_idf(corpus.counts[:, columns], vocabulary.idf)
    unit = "char" if name.startswith("zh_") else "word"
    counter = CountVectorizer(analyzer=unit, ngram_range=(1, 2), min_df=2, dtype=np.int32)
    counts = counter.fit_transform(source.data + target.data)
    return Prepared(rows, labels, len(known), len(classes), counts, vocabulary.idf)


@memory.cache
def unadapted(name: str, data: Path) -> Linear:
    task = prepare(name, data)
    return task.regression(task.labels[: task.n_source])


@memory.cache
def plain_regression(name: str, data: Path, labelled: np.ndarray) -> np.ndarray:
    """The target's probabilities, from the source and the `labelled` target rows alone."""
    rows, labels, n_source, _, counts, _ = prepare(name, data)
    known = np.append(np.arange(n_source), n_source + labelled)
    if counts is not None:
        counts = counts[:, counts[known].getnnz(axis=0) >= 2]
        rows = TfidfTransformer(sublinear_tf=True).fit(counts[known]).transform(counts)
    regression = LogisticRegression(C=10, max_iter=1000).fit(rows[known], labels[known])
    return regression.predict_proba(rows[n_source:])
