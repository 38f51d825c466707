"""Interpretable domain adaptation on the Stiefel manifold."""

from ._mmd import mmd
from ._objective import AdaptationProblem
from ._projection import StiefelProjection

__all__ = ["AdaptationProblem", "StiefelProjection", "mmd"]
