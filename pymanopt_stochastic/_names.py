"""Where each public name is defined."""

from pymanopt_stochastic._exact.diagnosis import Diagnosis, diagnose
from pymanopt_stochastic._exact.lbfgs import LBFGS
from pymanopt_stochastic._exact.result import ExactResult
from pymanopt_stochastic._exact.solve import solve
from pymanopt_stochastic._geometry.stiefel import CayleyStiefel, ComplexStiefel
from pymanopt_stochastic._problem.problem import StochasticProblem
from pymanopt_stochastic._problem.projection_problem import ProjectionProblem
from pymanopt_stochastic._problem.sources import Stratified
from pymanopt_stochastic._problem.streams import Epochs
from pymanopt_stochastic._run.progress import History, Progress, StopReason
from pymanopt_stochastic._stochastic.adam import Adam
from pymanopt_stochastic._stochastic.adaptive import AdaptiveSGD
from pymanopt_stochastic._stochastic.schedules.fixed import (
    Constant,
    CosineDecay,
    HoldThenDecay,
    RobbinsMonro,
    StepDecay,
)
from pymanopt_stochastic._stochastic.sgd import StochasticGradientDescent
from pymanopt_stochastic._stochastic.state import StochasticResult
from pymanopt_stochastic._stochastic.svrg import SVRG
