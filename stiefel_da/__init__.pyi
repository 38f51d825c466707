from . import baselines, datasets
from ._class_aware.estimator import ClassAwareProjection
from ._classifier.estimator import StiefelClassifier
from ._core.mmd import mmd
from ._explain.comparison import Comparison
from ._explain.examples import Example
from ._explain.explanation import Explanation, Word
from ._explain.flips import Flip, Lean
from ._explain.paper_rotation import word_rotation
from ._explain.plots import plot_word_map, plot_word_pair
from ._explain.report.render import write_report
from ._explain.rotation import Rotation
from ._explain.score import Score
from ._explain.subspace import Axis, Subspace
from ._explain.teaching import Teaching
from ._projection.estimator import StiefelProjection
from ._projection.problem import AdaptationProblem
from ._text.adapter import TextAdapter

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
    "baselines",
    "datasets",
    "mmd",
    "plot_word_map",
    "plot_word_pair",
    "word_rotation",
    "write_report",
]
