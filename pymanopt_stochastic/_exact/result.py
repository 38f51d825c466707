"""What the exact solver returns, and how it words its verdict."""

import math
from dataclasses import dataclass, field

import numpy as np

from pymanopt_stochastic._problem.whole import WholeProblem
from pymanopt_stochastic._pymanopt import OptimizerResult
from pymanopt_stochastic._run.progress import History, StopReason
from pymanopt_stochastic._verdict.check import Verdict

FLATS = (
    "In some directions the cost is flat or has no Hessian. A search along them found no lower "
    "cost, and the distance does not count them."
)
ADVICE = {
    StopReason.WRONG_GRADIENT: "Check the gradient for a missing term, a wrong sign or a wrong "
    "constant factor, or leave it out and let a backend differentiate the cost. If one does "
    "already, look in the cost for a detach, or a cast to float32.",
    StopReason.NOT_SMOOTH: "The point may be a minimum, but gradients cannot confirm that. Move "
    "absolute values out of the cost into penalty=L1(...), norms into GroupL1, a largest entry "
    "into Max, and bounds into a Constraint. Also check that the cost draws no random numbers.",
    StopReason.INFEASIBLE: "The constraints may contradict each other or the manifold. If they do "
    "not, try more starts with n_init, or rescale the variables to similar sizes.",
    StopReason.DEPENDS_ON_BASIS: "On a Grassmann manifold X and X @ Q must have the same cost, for "
    "every orthogonal Q. If the columns themselves matter, use Stiefel or ComplexStiefel.",
    StopReason.FLAT: "It may be a minimum, or a plateau where a part of the cost has saturated or "
    "is lost in the rounding error of a much larger part. Try another start, rescale the data, or "
    "use double precision.",
    StopReason.STALLED: "The cost may have no minimum, be too ill-conditioned, or round to float32 "
    "inside. Rescale the problem, give it a preconditioner, or use float64 throughout.",
    StopReason.NON_FINITE: "The cost may be unbounded below, or keep falling toward the boundary "
    "of the manifold, as when a matrix becomes singular. If it overflows, rescale the variables "
    "to similar sizes.",
}


@dataclass(kw_only=True)
class ExactResult(OptimizerResult):
    """The result of `solve` or `LBFGS`: Pymanopt's `OptimizerResult`, with a verdict.

    `point` is the answer, as NumPy arrays. `cost` is its cost, including any penalties, and
    `stopping_criterion` is the verdict in words.

    Attributes:
        converged: True if the point passed every check for a local minimum. Then `distance` is
            under the tolerance, or as small as rounding error allows. It is False if a check failed
            or could not decide.
        distance: The estimated distance to the nearest minimum: in radians on a compact manifold,
            and relative to the point's norm on any other. On a `Product` it is the Euclidean norm
            of the factors' distances. It is infinite if no minimum was found.
        stop_reason: Why the run ended.
        history: The cost and the gradient's norm along the run. During the first steps on batches
            they are measured on a sample. With penalties or constraints they are those of the
            augmented Lagrangian.
        violation: The largest violation of a constraint, in that constraint's own units.
        multipliers: The Lagrange multipliers, one array for each constraint. The Riemannian
            gradient of the cost plus each `sum(multiplier * of(point))` is zero. An entry is
            positive at an upper bound, and negative at a lower one.
        minima: One result for each distinct cost at which a start converged, lowest first.
        count: How many of the starts ended at this minimum.
    """

    converged: bool
    distance: float
    stop_reason: StopReason
    history: History = field(repr=False)
    violation: float = 0.0
    multipliers: list[np.ndarray] = field(default_factory=list, repr=False)
    minima: list["ExactResult"] = field(default_factory=list, repr=False)
    count: int = 1
    #: A cost that is exact to second order, and the margin within which another is the same.
    _level: tuple[float, float] = field(default=(math.nan, 0.0), repr=False)


def in_words(verdict: Verdict, tolerance: float, whole: WholeProblem, effort: str) -> str:
    distance = describe_distance(verdict.distance, whole.geometry.is_bounded)
    if verdict.reason is StopReason.CONVERGED:
        limit = ", as near as rounding error allows" if verdict.distance > tolerance else ""
        sentences = [f"Converged after {effort}, to within {distance} of a local minimum{limit}."]
        sentences += [FLATS] if verdict.doubtful is not None else []
        sentences += ["Another start may find a lower minimum."]
    else:
        sentences = [f"Not converged after {effort}: {verdict.reason.value}."]
        sentences += [f"A minimum is about {distance} away."] if verdict.distance < math.inf else []
        sentences += [ADVICE.get(verdict.reason, "The result is the point reached so far.")]
    return " ".join(sentences)


def describe_distance(distance: float, is_bounded: bool) -> str:
    return f"{distance:.1e} radians" if is_bounded else f"a relative distance of {distance:.1e}"
