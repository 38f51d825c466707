"""All that is needed to predict: a vocabulary, and one weight for each term and class."""

from dataclasses import dataclass

import numpy as np

from stiefel_da._core.linear import Linear
from stiefel_da._words.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class WordModel:
    """The adapted model, and those that it is compared with."""

    vocabulary: Vocabulary
    classes: np.ndarray
    adapted: Linear
    unadapted: Linear
    #: Plain regression on the source and on the target's labels, if there were any.
    regression: Linear | None = None
