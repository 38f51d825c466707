"""What an automatic schedule may find out about a run."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymanopt_stochastic._geometry.product import Geometry
from pymanopt_stochastic._problem.batches import Batch, Selection
from pymanopt_stochastic._problem.sources import Source
from pymanopt_stochastic._run.stepper import Stepper


@dataclass(frozen=True)
class RunContext:
    geometry: Geometry
    source: Source
    batch_size: int
    stepper: Stepper
    #: The iterate as it is now.
    iterate: Callable[[], Any]
    #: Whether the start came from the caller, and so may be good already.
    is_warm: bool
    #: The step at which the run is to end.
    end: float
    #: The monitored cost of an iterate.
    cost: Callable[[Any], float]

    def trial(self, batch: Batch, rate: float) -> float:
        """The monitored cost after one step on a batch, which the run does not take."""
        take = self.stepper.plan(copy.deepcopy(self.iterate()), None, Selection(batch), rate)
        return self.cost(take().iterate)

    def batches(self, seed: int = 0) -> Iterator[Batch]:
        """A generator of its own leaves the run's batches what they are under any schedule."""
        return self.source.preview(np.random.default_rng(seed), self.batch_size)
