from ._exact.diagnosis import Diagnosis, diagnose
from ._exact.lbfgs import LBFGS
from ._exact.result import ExactResult
from ._exact.solve import solve
from ._geometry.generalized import GeneralizedStiefel
from ._geometry.stiefel import CayleyStiefel, ComplexStiefel
from ._problem.problem import StochasticProblem
from ._problem.projection_problem import ProjectionProblem
from ._problem.sources import Stratified
from ._problem.streams import Epochs
from ._problem.terms import L1, Constraint, GroupL1, Max
from ._run.progress import History, Progress, StopReason
from ._stochastic.adam import Adam
from ._stochastic.adaptive import AdaptiveSGD
from ._stochastic.schedules.fixed import (
    Constant,
    CosineDecay,
    HoldThenDecay,
    RobbinsMonro,
    StepDecay,
)
from ._stochastic.sgd import StochasticGradientDescent
from ._stochastic.state import StochasticResult
from ._stochastic.svrg import SVRG

__version__: str

__all__ = [
    "L1",
    "LBFGS",
    "SVRG",
    "Adam",
    "AdaptiveSGD",
    "CayleyStiefel",
    "ComplexStiefel",
    "Constant",
    "Constraint",
    "CosineDecay",
    "Diagnosis",
    "Epochs",
    "ExactResult",
    "GeneralizedStiefel",
    "GroupL1",
    "History",
    "HoldThenDecay",
    "Max",
    "Progress",
    "ProjectionProblem",
    "RobbinsMonro",
    "StepDecay",
    "StochasticGradientDescent",
    "StochasticProblem",
    "StochasticResult",
    "StopReason",
    "Stratified",
    "diagnose",
    "solve",
]
