"""Stochastic optimizers for Pymanopt."""

from ._adam import Adam
from ._problem import StochasticProblem
from ._projection_problem import ProjectionProblem
from ._retractions import CayleyStiefel
from ._schedules import Constant, CosineDecay, HoldThenDecay, RobbinsMonro, StepDecay
from ._sgd import StochasticGradientDescent
from ._sources import Stratified
from ._state import History, Progress, StochasticResult, StopReason
from ._svrg import SVRG

__all__ = [
    "SVRG",
    "Adam",
    "CayleyStiefel",
    "Constant",
    "CosineDecay",
    "History",
    "HoldThenDecay",
    "Progress",
    "ProjectionProblem",
    "RobbinsMonro",
    "StepDecay",
    "StochasticGradientDescent",
    "StochasticProblem",
    "StochasticResult",
    "StopReason",
    "Stratified",
]
