"""Signs that adapting is going wrong. None of them needs a target label."""

from collections.abc import Iterator, Sequence

import numpy as np

from ._corpus import Belief, Corpus, mean_recall
from ._self_training import Round

LOG = {}
MIN_TARGET = 10


def too_small(corpus: Corpus, names: Sequence[str]) -> Iterator[str]:
    """Reasons not to try at all."""
    if corpus.n_target < MIN_TARGET:
        yield (
            f"The target has {corpus.n_target} document(s), and adapting needs at least "
            f"{MIN_TARGET}."
        )


def doubt_rounds(corpus: Corpus, rounds: Sequence[Round], names: Sequence[str]) -> Iterator[str]:
    """Reasons to distrust self-training."""
    before, after = (mean_recall(corpus.labels, rounds[i].source_predictions) for i in (0, -1))
    LOG["s0"], LOG["s1"] = 100 * before, 100 * after
    LOG["k01"] = 100 * agreement(rounds[0].belief.labels, rounds[-1].belief.labels)
    LOG["kl"] = 100 * agreement(rounds[-2].belief.labels, rounds[-1].belief.labels)
    yield from ()


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's kappa: 1 for the same labels, and 0 for as much agreement as chance gives."""
    size = max(first.max(), second.max()) + 1
    chance = np.bincount(first, minlength=size) @ np.bincount(second, minlength=size)
    chance = chance / len(first) ** 2
    return float((np.mean(first == second) - chance) / (1 - chance)) if chance < 1 else 0.0
