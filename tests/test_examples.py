"""Each example checks its own answer, and the tests run it."""

import gc
import re
import runpy
import sys
import tracemalloc
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
SOLVED = [
    "brockett",
    "cca",
    "cluster",
    "compressed_modes",
    "fair_pca",
    "ica",
    "matrix_completion",
    "nonnegative_pca",
    "procrustes",
    "robust_pca",
    "rotation_synchronisation",
    "shards",
    "sparse_pca",
    "streaming_pca",
    "supervised_projection",
]
TRAINED = ["orthogonal_rnn", "orthonormal_adapters"]


@pytest.mark.parametrize("name", SOLVED + TRAINED)
def test_example(name, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    if name in TRAINED:
        pytest.importorskip("torch")
    runpy.run_path(f"{EXAMPLES}/{name}.py", run_name="__main__")
    assert capsys.readouterr().out


def test_without_reviews_the_amazon_example_says_so_and_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["amazon.py", "--data", str(tmp_path), "--out", str(tmp_path)])
    runpy.run_path(f"{EXAMPLES}/amazon.py", run_name="__main__")
    out = capsys.readouterr().out
    assert "No reviews are at hand" in out
    accuracies = [float(value) for value in re.findall(r"([\d.]+)%", out)]
    assert len(accuracies) == 3
    gain = float(re.search(r"changes it by (\S+)\.\n", out)[1])
    assert gain == pytest.approx(accuracies[2] - accuracies[0], abs=0.11)
    assert min(accuracies) > 50  # Chance is 10.
    assert (tmp_path / "cost.png").read_bytes().startswith(b"\x89PNG")


def test_memory_does_not_grow_with_the_number_of_shards(tmp_path):
    example, peaks = runpy.run_path(f"{EXAMPLES}/shards.py"), []
    for count in (2, 3, 12):  # The first run loads the compiled kernels.
        example["write_shards"](tmp_path, count)
        gc.disable()  # Whenever the collector runs, a shard must not wait for it.
        tracemalloc.start()
        try:
            example["train"](tmp_path)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
            gc.enable()
    assert peaks[2] < 1.1 * peaks[1]
