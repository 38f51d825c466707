"""Imports run one way, and nobody imports what is private to someone else."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A part may import only those on its right. Parts that share a place do not import each other.
LAYERS = {
    "stiefel_da": "__main__ > _cli > _files > _text > _explain > _words > _class_aware"
    " > _classifier > baselines datasets > _projection > _core",
    "pymanopt_stochastic": "torch > _torch > _exact > _verdict > _stochastic > _sparse"
    " > _run > _problem > _geometry > _arrays _checks _pymanopt _threads",
}
PLACES = {
    f"{package}.{part}": place
    for package, layers in LAYERS.items()
    for place, layer in enumerate(layers.split(">"))
    for part in layer.split()
}


def imports(source, folder):
    """The full name of all that is imported, inside functions and for type checking too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), folder)
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def fault(importer, imported):
    """Why a module may not import this name, or None. A package's own module ends in __init__."""
    ours, theirs = importer.split("."), imported.split(".")
    here, there = ".".join(ours[:2]), ".".join(theirs[:2])
    if ours[0] == "pymanopt_stochastic" and theirs[0] in ("stiefel_da", "sklearn"):
        return "the solver knows nothing of text or scikit-learn"
    if (ours[0], theirs[0]) == ("pymanopt_stochastic", "pymanopt") and ours[1] != "_pymanopt":
        return "one adapter holds every contact with Pymanopt"
    if imported == "pymanopt_stochastic._threads.one_thread":  # The one helper that both share.
        return None
    if theirs[0] != ours[0]:
        return "private to another package" if any(map(is_private, theirs)) else None
    if there == "pymanopt_stochastic.torch":
        return "PyTorch is optional"
    is_own_file = here == there and ROOT.joinpath(*theirs[:3]).with_suffix(".py").exists()
    if any(map(is_private, theirs[3 if is_own_file else 2 :])):
        return "private to another module"
    if ours[1] == "__init__" or here == there or PLACES.get(there, -1) > PLACES[here]:
        return None
    return "imports run down the layers only"


@pytest.mark.parametrize("package", LAYERS)
def test_imports_run_one_way_and_are_public(package):
    faults = []
    for path in (ROOT / package).rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        assert parts[1] == "__init__" or ".".join(parts[:2]) in PLACES, f"Give {path} a layer."
        for imported in imports(path.read_bytes(), ".".join(parts[:-1])):
            if reason := fault(".".join(parts), imported):
                faults.append(f"{path.relative_to(ROOT)} imports {imported}: {reason}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("importer", "line"),
    [
        ("stiefel_da._core.mmd", "from stiefel_da._text.adapter import TextAdapter"),
        ("stiefel_da._core.mmd", "def late():\n    from .._text import adapter"),
        ("stiefel_da._core.mmd", "from stiefel_da import TextAdapter"),
        ("stiefel_da.baselines._kmm", "import stiefel_da.datasets"),
        ("stiefel_da._text.adapter", "from stiefel_da.datasets._files import download"),
        ("stiefel_da._text.adapter", "from stiefel_da._text.labels import _helper"),
        ("stiefel_da.baselines._kmm", "from stiefel_da.baselines._base import _helper"),
        ("stiefel_da._core.mmd", "from pymanopt_stochastic._run.loop import run"),
        ("stiefel_da._core.mmd", "from sklearn.utils._param_validation import Interval"),
        ("pymanopt_stochastic._run.loop", "import sklearn"),
        ("pymanopt_stochastic._run.loop", "from pymanopt.manifolds import Stiefel"),
        ("pymanopt_stochastic.__init__", "from pymanopt_stochastic import torch"),
    ],
)
def test_each_kind_of_wrong_import_is_caught(importer, line):
    [imported] = imports(line, importer.rpartition(".")[0])
    assert fault(importer, imported)
