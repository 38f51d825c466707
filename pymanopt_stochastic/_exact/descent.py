"""The exact method, from top to bottom.

Take L-BFGS steps until the next one would be shorter than the tolerance, or none gains anything.
Then ask for a verdict. If that is not yet a minimum, it gives Newton's step or a way down from a
saddle: take it, and go on. Give up when nothing has improved since the last verdict.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from pymanopt_stochastic._exact.inverse_hessian import InverseHessian
from pymanopt_stochastic._exact.objective import Objective, Position
from pymanopt_stochastic._exact.path import Path
from pymanopt_stochastic._exact.smoothness import FalseSymmetry
from pymanopt_stochastic._exact.space import Vector
from pymanopt_stochastic._exact.verdict import Judge, Verdict
from pymanopt_stochastic._run.state import StopReason

#: The distance of a first step, which has no curvature to go by.
_FIRST_STEP = 0.1
#: The steps that may pass without a gain in the cost, or a quarter of all if that is more.
_PATIENCE = 50
#: The Hessian products that each part of a verdict may take, or twice the steps if that is more.
_PRODUCTS = 10_000
#: A verdict is due once a step would be this share of the tolerance, as steps fall short.
_SHORT = 0.3


class Step(NamedTuple):
    #: The multiple of the direction that was taken, and how far that went.
    rate: float
    distance: float


class Descent:
    def __init__(self, objective: Objective, tolerance: float, memory: int | None) -> None:
        self.objective, self.space, self.tolerance = objective, objective.space, tolerance
        self.path, self.judge = Path(objective), Judge(objective, tolerance)
        self.inverse_hessian = InverseHessian(objective, memory)
        self._memory, self.count, self.verdict = memory, 0, Verdict(StopReason.STALLED)

    def steps(self) -> Iterator[Step]:
        """Advance along `path`, up to the final `verdict`."""
        path, short = self.path, _SHORT * self.tolerance
        last_cost = last_slope = math.inf
        while True:
            yield from self._quasi_newton_steps(short)
            verdict = self.ask()
            if verdict.reason in (StopReason.CONVERGED, StopReason.WRONG_GRADIENT, StopReason.FLAT):
                return
            here = path.here
            slope = self.space.length(here.states, here.gradient)
            if not (here.cost < last_cost - path.noise or slope < last_slope / 2):
                return
            last_cost, last_slope = here.cost, min(slope, last_slope)
            if verdict.step is None:
                continue
            if verdict.lower:
                path.arrive(verdict.lower)
                self.inverse_hessian.forget()
                yield self._stepped(here, verdict.step, 1.0)
            elif rate := path.follow(verdict.step):
                yield self._stepped(here, verdict.step, rate)
            if verdict.reason is StopReason.STALLED and verdict.distance == math.inf:
                short /= 100

    def ask(self) -> Verdict:
        self._check(now=True)
        here, budget = self.path.here, max(_PRODUCTS, 2 * self.count)
        try:
            self.verdict = self.judge(here, self.inverse_hessian.for_verdict(here), budget)
        except FalseSymmetry:
            self.objective.drop_symmetries()
            self.inverse_hessian = InverseHessian(self.objective, self._memory)
            self.path.arrive(self.objective.at(here.states))
            self.verdict = Verdict(StopReason.STALLED)
        self.path.cost_noise = self.judge.cost_noise
        return self.verdict

    def _quasi_newton_steps(self, short: float) -> Iterator[Step]:
        path, inverse_hessian = self.path, self.inverse_hessian
        gained_at, lowest, flattest = self.count, path.best.cost, math.inf
        while self.count - gained_at < max(_PATIENCE, self.count // 4):
            here = path.here
            inverse_hessian.refresh(here, self.count)
            direction = -inverse_hessian.at(here.states)(here.gradient)
            distance = self.space.distance(here.states, direction)
            if not distance or (inverse_hessian.has_scale and distance <= short):
                return
            if not inverse_hessian.has_scale:
                direction *= _FIRST_STEP / distance
            if rate := path.follow(direction):
                yield self._stepped(here, direction, rate)
            elif inverse_hessian.has_pairs and distance > math.sqrt(self.objective.precision):
                inverse_hessian.start_afresh(path.here)
            else:
                return
            slope = path.here.gradient @ path.here.gradient
            if path.best.cost < lowest - path.noise or slope < flattest / 4:
                gained_at, lowest, flattest = self.count, path.best.cost, min(slope, flattest)

    def _stepped(self, start: Position, direction: Vector, rate: float) -> Step:
        self.count += 1
        self.space.note_sizes(self.path.here.states)
        self.inverse_hessian.learn(start, self.path.here, rate * direction)
        self._check(now=False)
        return Step(rate, self.space.distance(start.states, rate * direction))

    def _check(self, *, now: bool) -> None:
        if not self.path.check(now=now):
            self.inverse_hessian.forget()
