"""The interface of a preconditioner, and the two that need no fitting."""

from pymanopt_stochastic._geometry.space import States, Vector
from pymanopt_stochastic._problem.objective import Objective, Operator, Position

#: A step, and the gradient's change over it.
Pair = tuple[Vector, Vector]

#: What was learned about the Hessian holds within this length of where it was learned.
_HOLDS = 0.1


class Preconditioner:
    """This one only measures each entry against its own size. The others build on it.

    A method that learns returns whether the estimate changed much. Then so has the Hessian, and
    L-BFGS's pairs are stale.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective, self.space = objective, objective.space

    @property
    def has_scale(self) -> bool:
        """Whether the length of its steps means anything."""
        return False

    @property
    def is_newton(self) -> bool:
        """Whether it inverts a Hessian, so that L-BFGS should not rescale it."""
        return False

    @property
    def linear(self) -> "Preconditioner":
        """Its part that is a fixed linear map, as conjugate gradients need."""
        return self

    def at(self, states: States) -> Operator:
        return lambda vector: vector * self.space.weights(states) ** 2

    def refresh(self, here: Position, steps: int, newest: Pair | None) -> bool:
        """Learn whatever is due after so many steps."""
        return False

    def move_to(self, here: Position) -> bool:
        """Learn now, unless it has done so nearby."""
        return False

    def doubt(self) -> None:
        """Its step has failed."""

    def outdate(self) -> None:
        """The point has gone so far that all must be learned again."""

    def holds_at(self, here: Position, learned_at: States | None) -> bool:
        if learned_at is None:
            return False
        return self.space.length(here.states, self.space.chord(here.states, learned_at)) < _HOLDS


class Given(Preconditioner):
    """The problem's own."""

    def at(self, states: States) -> Operator:
        space, problem = self.space, self.objective.whole.problem

        def apply(vector: Vector) -> Vector:
            gradient = space.to_gradient(states, space.project(states, vector))
            step = problem.preconditioner(space.point(states), gradient)
            step = space.from_tangent(states, space.geometry.as_vector(step))
            return space.project(states, step.copy())  # The user may fill the same array again.

        return apply
