import csv
import io
import json
import os
import re
import subprocess
import sys

import pytest

from stiefel_da import TextAdapter
from stiefel_da._files.own_files import replacing_ours

HEADER = "text", "label"


def read(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.fixture
def source(corpus, write_csv):
    return write_csv("source.csv", HEADER, *zip(corpus.source, corpus.source_labels, strict=True))


@pytest.fixture
def target(corpus, write_csv):
    return write_csv("target.csv", HEADER, *zip(corpus.target, corpus.target_labels, strict=True))


def test_demo_as_a_process_in_an_ascii_locale(tmp_path):
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        [sys.executable, "-m", "stiefel_da", "demo"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert 0 < done.stdout.index("\nConverged after") < done.stdout.index("\n2. The paper's")
    first, last = re.search(r"SGD .* cost from (\S+) to (\S+)\.\n", done.stdout).groups()
    assert float(last) < float(first)
    assert "synthetic and model-labelled" in done.stdout
    assert "Verdict: adapting helped." in done.stdout
    assert "warning" not in done.stderr.lower()
    assert len(read(tmp_path / "stiefel-da-demo/predictions.csv")) == 601
    assert "predicts in a subspace" in done.stdout
    assert "Words that changed meaning: 'loud'." in done.stdout
    page = (tmp_path / "stiefel-da-demo/report.html").read_text(encoding="utf-8")
    assert page.count('<svg class="chart') == 4  # Calibration, before, after, and the cost.
    assert not re.findall(r">(?:None|Nothing|There is none|These documents share)[^<]*", page)


def test_adapt_then_predict(run, adapter, corpus, source, target, tmp_path):
    out = tmp_path / "new" / "folder"
    done = run("adapt", source, "--target", target, "--out", out)
    assert done.status == 0
    assert sorted(os.listdir(out)) == [
        ".model.npz.sha256",
        ".predictions.csv.sha256",
        ".report.html.sha256",
        "model.npz",
        "predictions.csv",
        "report.html",
        "to-label.csv",
    ]
    header, *rows = read(out / "predictions.csv")
    assert header == ["text", "label", "prediction", "confidence"]
    assert [row[2] for row in rows] == adapter.predict(corpus.target).tolist()
    accuracy = sum(row[1] == row[2] for row in rows) / len(rows)
    assert f"{accuracy:.1%} correct with adapting" in done.out

    assert run("predict", out / "model.npz", target, "--out", tmp_path / "again.csv").status == 0
    written = (out / "predictions.csv").read_bytes()
    assert (tmp_path / "again.csv").read_bytes() == written
    assert run("predict", out / "model.npz", target).out.encode("utf-8-sig") == written

    run("predict", out / "model.npz", target, "--out", tmp_path / "plain.csv", "--unadapted")
    accuracy = sum(row[1] == row[2] for row in read(tmp_path / "plain.csv")) / len(rows)
    assert f"with adapting, {accuracy:.1%} without" in done.out


@pytest.mark.parametrize(
    ("reading", "naming"),
    [
        ("", "--join-columns title body"),
        ("", "--text-column text --text-column title"),
        ("--no-header", "--join-columns 2 3"),
    ],
)
def test_predict_reads_the_columns_that_adapt_read(
    run, corpus, source, write_csv, tmp_path, monkeypatch, reading, naming
):
    monkeypatch.chdir(tmp_path)
    rows = [(n, *text.split(". ", 1)[::-1]) for n, text in enumerate(corpus.target[:30])]
    write_csv("target.csv", *[("id", "title", "body")] * (not reading), *rows)
    run(*f"adapt source.csv --target target.csv --out . {reading} {naming}".split())
    TextAdapter.load("model.npz").save("copy.npz")
    predict = f"predict copy.npz target.csv {reading}".split()
    written = (tmp_path / "predictions.csv").read_bytes()
    assert run(*predict).out.encode("utf-8-sig") == written
    other = run(*predict, "--text-column", "3" if reading else "body")
    assert other.status == 0
    assert other.out.encode("utf-8-sig") != written
    assert run("predict", "copy.npz", source).status == 0  # It has none of those columns.
    if "title body" in naming:
        done = run("predict", "copy.npz", write_csv("part.csv", ["body"], ["good"]))
        assert (done.status, "has no column 'title'" in done.err) == (1, True)


@pytest.mark.parametrize("naming", ["--text-column Body", "--join-columns title Body"])
def test_predict_remembers_the_sources_column_too(
    run, corpus, write_csv, tmp_path, monkeypatch, naming
):
    monkeypatch.chdir(tmp_path)
    rows = zip(corpus.source, corpus.source_labels, ["a remark"] * 200, strict=True)
    write_csv("source.csv", ("Words", "label", "comment"), *rows)
    write_csv("target.csv", ("title", "Body"), *(("", text) for text in corpus.target[:5]))
    run(*f"adapt source.csv --target target.csv --out . --text-column Words {naming}".split())
    assert "text from 'Words'" in run("predict", "model.npz", "source.csv").err
    assert "'Body'." in run("predict", "model.npz", "target.csv").err
    usual = write_csv("usual.csv", ("id", "review"), ("1", "good"))
    assert "text from 'review'" in run("predict", "model.npz", usual).err


def test_predict_warns_of_texts_that_it_cannot_read(run, adapter, write_csv, tmp_path):
    adapter.save(tmp_path / "model.npz")
    file = write_csv("new.csv", ["text"], ["Очень плохо"], ["A waste of money"], [""], ["???"])
    assert (
        "2 rows with no word that the model knows"
        in run("predict", tmp_path / "model.npz", file).err
    )


def test_target_labels_are_never_learned_from(run, adapter, corpus, source, write_csv, tmp_path):
    labels = ["Negative ", "negative", "NEGATIVE"] + [""] * 197
    target = write_csv("target.csv", HEADER, *zip(corpus.target, labels, strict=True))
    done = run("adapt", source, "--target", target, "--out", tmp_path / "out")
    assert "On 3 labelled target rows" in done.out
    assert "too few labels to tell" in done.out
    model = TextAdapter.load(tmp_path / "out/model.npz")
    assert (model.predict_proba(corpus.target) == adapter.predict_proba(corpus.target)).all()


def test_every_row_is_accounted_for(run, corpus, source, write_csv, tmp_path):
    second = write_csv(
        "more.csv",
        ("Body", "Verdict"),
        *[("Loved it", " POSITIVE"), ("Hated it", "Negative")] * 3,
        ("No label", "NA"),
        ("", "positive"),
    )
    rows = [(str(number), text, "mine") for number, text in enumerate(["", "=1+1", *corpus.target])]
    target = write_csv("target.csv", ("id", "text", "prediction"), *rows)
    columns = "--label-column", "label", "--label-column", "verdict"
    done = run("adapt", source, second, "--target", target, "--out", tmp_path / "out", *columns)
    assert "left out 1 row with no label ('NA' means none;" in done.out
    assert "left out 1 row with no text" in done.out
    assert "no prediction for 1 row with no text" in done.out
    assert "The closest source is" in done.out
    header, empty, formula, *rest = read(tmp_path / "out/predictions.csv")
    assert header == ["id", "text", "input_prediction", "prediction", "confidence"]
    assert empty == ["0", "", "mine", "", ""]
    assert formula[1] == "'=1+1"
    assert [tuple(row[:3]) for row in rest] == rows[2:]
    assert {row[3] for row in rest} == {"positive", "negative"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("adapt one.csv --target target.csv --out out", "(one.csv) has only one class, 'good'"),
        ("adapt absent.csv --target target.csv --out out", "absent.csv: No such file"),
        ("adapt source.csv source.csv --target target.csv --out out", "given twice"),
        ("adapt source.csv --target predictions.csv --out .", "would overwrite an input"),
        ("adapt source.csv --target target.csv --out target.csv", "is a file, not a folder"),
        ("adapt source.csv --target target.csv --out out --text-column x", "'text', 'label'"),
        ("predict target.csv target.csv", "target.csv is damaged, or is not a stiefel-da model"),
        ("predict model.npz target.csv --out target.csv", "would overwrite an input"),
        ("predict model.npz target.csv --out out.xlsx", "End --out in .csv"),
        ("predict model.npz target.csv --out out.parquet.gz", "End --out in .csv"),
        ("adapt loop --target target.csv --out out", "loop: Too many levels"),
        ("adapt source.csv --target loop --out out", "loop: Too many levels"),
        ("adapt source.csv --target target.csv --out loop", "Too many levels"),
        ("predict loop target.csv", "loop: Too many levels"),
        ("predict model.npz target.csv --out loop", "loop: Too many levels"),
        ("demo --out loop/in", "Too many levels"),
        ("demo --out .", "demo-hotels.csv exists, and stiefel-da has no record"),
    ],
)
@pytest.mark.usefixtures("source", "target")
def test_an_error_is_one_line_and_changes_nothing(
    run, write_csv, tmp_path, monkeypatch, arguments, message
):
    for name in "one.csv", "predictions.csv", "demo-hotels.csv":
        write_csv(name, HEADER, ("a", "good"), ("b", "Good"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")

    def contents():
        return {path: path.is_symlink() or path.read_bytes() for path in tmp_path.iterdir()}

    before = contents()
    done = run(*arguments.split())
    assert done.status == 1
    assert message in done.err
    assert done.err.count("\n") == 1
    assert contents() == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="It needs a full device.")
def test_a_failed_write_names_where_it_went(run, adapter, target, tmp_path, monkeypatch):
    adapter.save(tmp_path / "model.npz")
    with open("/dev/full", "wb", buffering=0) as full, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", io.TextIOWrapper(full))
        done = run("predict", tmp_path / "model.npz", target)
    assert "standard output: No space left" in done.err


def test_an_interrupt_leaves_earlier_results(run, source, target, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("stiefel_da._explain.report.render.render_report", interrupt)
    (tmp_path / "out").mkdir()
    with replacing_ours([tmp_path / "out/predictions.csv"]) as [file]:
        file.write(b"earlier")
    assert run("adapt", source, "--target", target, "--out", tmp_path / "out").status == 130
    assert [path.read_text() for path in (tmp_path / "out").glob("[!.]*")] == ["earlier"]
    assert len(os.listdir(tmp_path / "out")) == 2  # With its digest.


def test_the_summary_quotes_labels_and_keeps_control_characters_off_the_terminal(
    run, corpus, tmp_path
):
    names = {"positive": "0", "negative": "\x1b]0;owned\x07\x9b\u202e"}
    file = tmp_path / "a\x1b[2J.jsonl"
    rows = zip(corpus.source, map(names.get, corpus.source_labels), strict=True)
    file.write_text("".join(json.dumps({"text": t, "label": label}) + "\n" for t, label in rows))
    done = run("adapt", file, "--target", file, "--out", tmp_path / "out")
    assert done.status == 0
    assert (done.out + done.err).replace("\n", "").isprintable()
    assert "'0' for " in done.out
