"""The one loop that every solver runs in."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from pymanopt_stochastic._problem.objective import OutOfTime
from pymanopt_stochastic._run.interrupts import DeferredInterrupt
from pymanopt_stochastic._run.progress import Callback, History, Progress, StopReason

#: The seconds after which a run counts as long.
LONG_RUN = 1


class Solver(Protocol):
    """The state of a method. Its constructor is the method's `init`."""

    @property
    def iteration(self) -> int:
        """The steps so far."""

    def stop_reason(self) -> StopReason | None:
        """Why the method's own rules allow no further step."""

    def step(self) -> StopReason | None:
        """Take one step, or say why there is none to take."""

    def progress(self) -> Progress: ...


class Run:
    """One call by the user, in which one solver or several take their turns."""

    def __init__(self, max_time: float, callback: Callback | None) -> None:
        self._began = time.perf_counter()
        self.deadline = self._began + max_time
        self.uninterrupted = DeferredInterrupt()
        self.callbacks = [callback] if callback else []

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def advance(self, solver: Solver, end: float = math.inf) -> StopReason:
        """Step until the solver has taken `end` steps in all, or something else stops it."""
        try:
            with self.uninterrupted.installed():
                while not (reason := self._stop_reason(solver, end) or solver.step()):
                    if self.callbacks and self._is_stopped(solver.progress()):
                        return StopReason.CALLBACK
                return reason
        except KeyboardInterrupt:
            return StopReason.INTERRUPTED
        except OutOfTime:
            return StopReason.MAX_TIME
        except FloatingPointError:
            return StopReason.NON_FINITE

    def keep_log(self, add_entry: Callable[..., None]) -> None:
        def log(progress: Progress) -> None:
            names = "iteration", "point", "cost", "gradient_norm"
            add_entry(**{name: getattr(progress, name) for name in names})

        self.callbacks.insert(0, log)

    @contextmanager
    def progress_bar(
        self, title: str, steps: float, history: History, *, only_if_long: bool = False
    ) -> Iterator[None]:
        from tqdm import tqdm

        def draw(_: Progress) -> None:
            bar.postfix = f"cost={history.costs[-1]:.6g}" if history.costs else None
            bar.update()

        with tqdm(total=steps, desc=title, unit="step", delay=LONG_RUN * only_if_long) as bar:
            self.callbacks.append(draw)
            yield

    def _stop_reason(self, solver: Solver, end: float) -> StopReason | None:
        if reason := solver.stop_reason():
            return reason
        if solver.iteration >= end:
            return StopReason.MAX_ITERATIONS
        return StopReason.MAX_TIME if time.perf_counter() >= self.deadline else None

    def _is_stopped(self, progress: Progress) -> bool:
        """Every callback is called, though an earlier one has asked to stop."""
        answers = [callback(progress) for callback in self.callbacks]
        return any(answers)
