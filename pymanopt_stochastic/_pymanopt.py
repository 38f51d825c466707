"""The adapter to Pymanopt."""

import copy
from collections.abc import Callable
from typing import Any

from pymanopt.optimizers.optimizer import Optimizer


def new_log(optimizer: Optimizer, **parameters: Any) -> tuple[Any, Callable[..., None]]:
    """A log in Pymanopt's form, and what adds an entry. Pymanopt would keep it on the optimizer."""
    keeper = copy.copy(optimizer)
    keeper._initialize_log(optimizer_parameters=parameters)
    return keeper._log, keeper._add_log_entry
