"""Each stage of the method, and what stands in for it when it is taken out."""

from typing import Any, NamedTuple

import numpy as np

from stiefel_da._classifier.word_model import fit_words


class Stage(NamedTuple):
    """A name within `stiefel_da._classifier`, and the strategies whose result can depend on it."""

    name: str
    stand_in: Any
    affects: tuple[str, ...]


TOPICS, SELF_TRAINING = ("topics",), ("self-training",)

WITHOUT_LABELS = {
    "the topic step": Stage("fit.label_topics", lambda *_: None, TOPICS),
    "the test for a weaker model": Stage(
        "fallback.regression_leads", lambda *_: False, ("weaker model",)
    ),
    "the test for drift": Stage("fallback.MIN_CORRELATION", -1, ("drifted",)),
    "the test for an unlearnable source": Stage(
        "fallback.beats_chance", lambda *_: True, ("unlearnable source",)
    ),
    "rounds after the first": Stage("self_training.trange", lambda *_, **__: [0], SELF_TRAINING),
    "cross-fitting": Stage(
        "self_training.held_out_scores",
        lambda data, votes, _: fit_words(data, votes).scores(data.documents),
        SELF_TRAINING,
    ),
    "plain regression's shares": Stage(
        "learner.Learner._guess", lambda self, _: self.data.source_prior, SELF_TRAINING
    ),
    "the topics' test on the target": Stage("topics.MIN_EXPLAINED", 0, SELF_TRAINING),
    "the topics' test on the source": Stage("topics.MIN_RETAINED", 0, SELF_TRAINING),
    "word importance": Stage(
        "word_model.importance", lambda data, _: np.ones(len(data.variances)), SELF_TRAINING
    ),
}
