"""Exact answers to Pymanopt problems with a verdict on each, and stochastic optimizers."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

__all__ = [
    "LBFGS",
    "SVRG",
    "Adam",
    "AdaptiveSGD",
    "CayleyStiefel",
    "ComplexStiefel",
    "Constant",
    "CosineDecay",
    "Diagnosis",
    "Epochs",
    "ExactResult",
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
    "diagnose",
    "solve",
]

# Pymanopt imports PyTorch and JAX wherever it finds them, so it waits for the first use of a name.
if TYPE_CHECKING:
    from pymanopt_stochastic._names import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(import_module(f"{__name__}._names"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
