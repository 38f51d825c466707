"""The manual's code runs, its pages keep their form, and the site holds every public name."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import sklearn

from stiefel_da._cli.demo.corpus import demo_files

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
PAGES = sorted(DOCS.rglob("*.md"))
OPTIONAL_LIBRARIES = ("geoopt", "jax", "sentence_transformers", "torch")


def read(page):
    return page.read_text(encoding="utf-8")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page):
    """Each fenced block's language and code. Padding gives the code the page's line numbers."""
    text = read(page)
    return [
        (match[1], "\n" * text.count("\n", 0, match.start(2)) + match[2])
        for match in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    ]


def run_python(code, page, names):
    for library in OPTIONAL_LIBRARIES:
        if re.search(rf"^(from|import) .*\b{library}\b", code, re.MULTILINE):
            pytest.importorskip(library)
    if "from skada" in code:  # Importing it does this, but only the first time in a process.
        sklearn.set_config(enable_metadata_routing=True)
    exec(compile(code, page, "exec"), names)


def run_shell(code, page, names):
    subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)


RUNNERS = {"python": run_python, "sh": run_shell}


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """Work beside the demo's inputs, with one of them standing in for the Amazon books."""
    inputs = demo_files()
    files = {f"stiefel-da-demo/{name}": content for name, content in inputs.items()}
    for name, content in {**files, "data/books.csv": inputs["demo-hotels.csv"]}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("STIEFEL_DA_CACHE", str(tmp_path / "cache"))
    with sklearn.config_context():
        yield
    plt.close("all")


@each([page for page in [README, *PAGES] if RUNNERS.keys() & dict(blocks(page))])
@pytest.mark.usefixtures("readers_folder")
def test_the_code_runs(page):
    names = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language in RUNNERS:
            RUNNERS[language](code, page, names)


@each([page for page in PAGES if page.parent.name in ("tutorials", "guides")])
def test_a_guide_starts_with_code_that_runs(page):
    languages = [language for language, _ in blocks(page)]
    assert languages, "The page has no code."
    assert languages[0] in RUNNERS


@each(PAGES)
def test_no_block_escapes_the_tests_by_its_language(page):
    assert set(dict(blocks(page))) <= {*RUNNERS, "text"}, "Mark each block python, sh or text."


def test_the_readme_links_to_every_page_and_to_nothing_missing():
    links = re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", read(README))
    for path, anchor in links:
        assert (ROOT / path).exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(ROOT / path).lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, path
    manual = {page for page in PAGES if page.parent.name != "api" and page.stem != "index"}
    assert manual - {ROOT / path for path, _ in links} == set()


def test_the_api_reference_holds_every_export(tmp_path):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    html = "".join(map(read, (tmp_path / "reference" / "api").glob("*.html")))
    modules = runpy.run_path(f"{ROOT}/tests/test_public_api.py")["public_modules"]()
    exports = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    exports = {name for name in exports if not name.endswith("__")}
    assert "pymanopt_stochastic.Adam" in exports
    assert exports - set(re.findall(r'<h\d id="([\w.]+)"', html)) == set()
