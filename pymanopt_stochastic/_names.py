"""Where each public name is defined."""

from pymanopt_stochastic._exact.diagnosis import Diagnosis, diagnose
from pymanopt_stochastic._exact.lbfgs import LBFGS
from pymanopt_stochastic._exact.result import ExactResult
from pymanopt_stochastic._exact.solve import solve
from pymanopt_stochastic._manifolds.stiefel import CayleyStiefel, ComplexStiefel
from pymanopt_stochastic._optimizers.adam import Adam
from pymanopt_stochastic._optimizers.adaptive import AdaptiveSGD
from pymanopt_stochastic._optimizers.sgd import StochasticGradientDescent
from pymanopt_stochastic._optimizers.svrg import SVRG
from pymanopt_stochastic._problems.problem import StochasticProblem
from pymanopt_stochastic._problems.projection_problem import ProjectionProblem
from pymanopt_stochastic._problems.sources import Stratified
from pymanopt_stochastic._problems.streams import Epochs
from pymanopt_stochastic._run.state import History, Progress, StochasticResult, StopReason
from pymanopt_stochastic._schedules.fixed import (
    Constant,
    CosineDecay,
    HoldThenDecay,
    RobbinsMonro,
    StepDecay,
)
