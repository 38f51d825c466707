"""Interpretable domain adaptation on the Stiefel manifold."""

from ._classifier import StiefelClassifier
from ._explain._explanation import Explanation
from ._explain._plots import plot_word_map, plot_word_pair
from ._explain._rotation import word_rotation
from ._mmd import mmd
from ._objective import AdaptationProblem
from ._projection import StiefelProjection
from ._report._render import write_report
from ._text_adapter import TextAdapter

__all__ = [
    "AdaptationProblem",
    "Explanation",
    "StiefelClassifier",
    "StiefelProjection",
    "TextAdapter",
    "mmd",
    "plot_word_map",
    "plot_word_pair",
    "word_rotation",
    "write_report",
]
