"""Interpretable domain adaptation on the Stiefel manifold."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__: str

__all__ = [
    "AdaptationProblem",
    "Axis",
    "ClassAwareProjection",
    "Comparison",
    "Example",
    "Explanation",
    "Flip",
    "Lean",
    "Rotation",
    "Score",
    "StiefelClassifier",
    "StiefelProjection",
    "Subspace",
    "Teaching",
    "TextAdapter",
    "Word",
    "mmd",
    "plot_word_map",
    "plot_word_pair",
    "word_rotation",
    "write_report",
]

# A name is imported on first use, so that `stiefel-da --help` does not wait for scikit-learn.
_MODULES = {
    "AdaptationProblem": "_projection.problem",
    "Axis": "_explain.subspace",
    "ClassAwareProjection": "_class_aware.estimator",
    "Comparison": "_explain.comparison",
    "Example": "_explain.examples",
    "Explanation": "_explain.explanation",
    "Flip": "_explain.flips",
    "Lean": "_explain.flips",
    "Rotation": "_explain.rotation",
    "Score": "_explain.score",
    "StiefelClassifier": "_classifier.estimator",
    "StiefelProjection": "_projection.estimator",
    "Subspace": "_explain.subspace",
    "Teaching": "_explain.teaching",
    "TextAdapter": "_text.adapter",
    "Word": "_explain.explanation",
    "mmd": "_core.mmd",
    "plot_word_map": "_explain.plots",
    "plot_word_pair": "_explain.plots",
    "word_rotation": "_explain.paper_rotation",
    "write_report": "_explain.report.render",
}

if TYPE_CHECKING:  # The same names, for type checkers and the API reference.
    from stiefel_da._class_aware.estimator import ClassAwareProjection
    from stiefel_da._classifier.estimator import StiefelClassifier
    from stiefel_da._core.mmd import mmd
    from stiefel_da._explain.comparison import Comparison
    from stiefel_da._explain.examples import Example
    from stiefel_da._explain.explanation import Explanation, Word
    from stiefel_da._explain.flips import Flip, Lean
    from stiefel_da._explain.paper_rotation import word_rotation
    from stiefel_da._explain.plots import plot_word_map, plot_word_pair
    from stiefel_da._explain.report.render import write_report
    from stiefel_da._explain.rotation import Rotation
    from stiefel_da._explain.score import Score
    from stiefel_da._explain.subspace import Axis, Subspace
    from stiefel_da._explain.teaching import Teaching
    from stiefel_da._projection.estimator import StiefelProjection
    from stiefel_da._projection.problem import AdaptationProblem
    from stiefel_da._text.adapter import TextAdapter
else:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("pymanopt_stochastic").__version__
        if name in ("baselines", "datasets"):
            return import_module(f"{__name__}.{name}")
        if name in _MODULES:
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
