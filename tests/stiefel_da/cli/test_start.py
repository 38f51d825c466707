"""The command starts without the numerical libraries, and the package still offers every name."""

import ast
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import pymanopt_stochastic
import stiefel_da

HEAVY = {"numpy", "scipy", "sklearn", "pymanopt", "numba", "matplotlib", "pandas", "pyarrow"}
RUN = "import runpy; runpy.run_module('stiefel_da', run_name='__main__')"


def start(prelude, *arguments):
    program = f"import atexit, signal, sys\n{prelude}\n{RUN}"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [("--version", stiefel_da.__version__), ("--help", "predict"), ("adapt --help", "--target")],
)
def test_help_and_version_load_no_numerical_library(arguments, shown):
    done = start(
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr))", *arguments.split()
    )
    assert done.returncode == 0
    assert shown in done.stdout
    assert "argparse" in done.stderr.split()
    assert not HEAVY & set(done.stderr.split())


@pytest.mark.parametrize("module", ["argparse", "numpy"])
def test_ctrl_c_while_a_library_loads_prints_one_line(module):
    hook = f"event == 'import' and details[0] == {module!r} and signal.raise_signal(signal.SIGINT)"
    prelude = (
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda event, details: {hook})"
    )
    done = start(prelude, "adapt", "a.csv", "--target", "b.csv", "--out", "results")
    assert (done.returncode, done.stderr) == (130, "stiefel-da: error: interrupted.\n")


@pytest.mark.parametrize("package", [pymanopt_stochastic, stiefel_da])
def test_static_tools_see_the_names_that_are_imported_on_first_use(package):
    *nodes, exported = ast.parse(Path(package.__file__ + "i").read_text(encoding="utf-8")).body
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    declared = {alias.name: getattr(package, alias.name) for n in imports for alias in n.names}
    assert set(declared) == set(ast.literal_eval(exported.value)) == set(package.__all__)
    assert set(declared) <= set(dir(package))
    assert not hasattr(package, "absent")


def test_both_packages_give_the_distributions_version():
    expected = version("pymanopt-stochastic")
    assert stiefel_da.__version__ == pymanopt_stochastic.__version__ == expected
