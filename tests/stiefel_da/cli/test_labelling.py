"""The loop: adapt, fill in to-label.csv, and adapt again with --labels."""

import csv
import io
import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from stiefel_da import TextAdapter
from stiefel_da._cli import sheets
from stiefel_da._cli.arguments import parse
from stiefel_da._cli.inputs import Inputs
from stiefel_da._explain.comparison import compare
from stiefel_da._text.text_id import text_id

HEADER = "text", "label"
ADAPT = "adapt", "source.csv", "--target", "target.csv", "--out", "out"


def read(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))[1:]


def read_sheet(path):
    return [row[:2] for row in read(path)]


def commands(printed):
    """The arguments of each command that a summary says to run."""
    return [shlex.split(line)[1:] for line in printed.splitlines() if line.startswith("  stiefel")]


def inputs(*arguments):
    return Inputs(parse([*ADAPT, *arguments]))


@pytest.fixture(autouse=True)
def truth(corpus, write_csv, tmp_path, monkeypatch):
    """Work beside a source and an unlabelled target, and give the target's labels by text."""
    monkeypatch.chdir(tmp_path)
    truth = dict(zip(corpus.target, corpus.target_labels, strict=True))
    write_csv("source.csv", HEADER, *zip(corpus.source, corpus.source_labels, strict=True))
    write_csv("target.csv", ["text"], *([text] for text in truth))
    return truth


def shifted(rng, size, positive_share, own_words, grumbles):
    """Reviews in ideographs. `grumbles` gives, by class, how often one holds the word 房间."""
    words = [chr(0x4E00 + 2 * number) + chr(0x4E01 + 2 * number) for number in range(400)]
    rows = []
    for is_positive in rng.random(size) < positive_share:
        moods = np.where(rng.random(6) < 0.85, is_positive, not is_positive)
        starts = np.array([0, 0, *[own_words] * 4])
        topic = 200 + 20 * rng.integers(10) + rng.integers(20, size=8)
        chosen = [*(starts + 15 * moods + rng.integers(15, size=6)), *topic]
        text = [words[number] for number in chosen]
        text += ["房间"] * int(rng.random() < grumbles[int(is_positive)])
        rows.append(("，".join(rng.permutation(text)), "positive" if is_positive else "negative"))
    return rows


def test_a_hundred_labels_mend_a_shifted_target(run, write_csv):
    """A complaint in the source is an everyday word in the target, which is mostly positive."""
    rng = np.random.default_rng(0)
    write_csv("source.csv", HEADER, *shifted(rng, 600, 0.5, 50, grumbles=(0.5, 0.02)))
    truth = dict(shifted(rng, 700, 0.7, 100, grumbles=(0.9, 0.9)))
    write_csv("target.csv", ["text"], *([text] for text in truth))

    first = run(*ADAPT)
    assert "accuracy is unknown, and the class balance is a guess" in first.out
    assert "To improve the model and estimate its accuracy" in first.out
    asked = read_sheet("out/to-label.csv")
    assert len({text for text, label in asked if text in truth and not label}) == 100
    others = truth.keys() - dict(asked)

    def accuracy():
        return np.mean([truth[t] == y for t, y, _ in read("out/predictions.csv") if t in others])

    assert accuracy() < 0.8
    write_csv("out/to-label.csv", HEADER, *((text, truth[text]) for text, _ in asked))
    [again] = commands(first.out)
    second = run(*again)
    assert accuracy() > 0.85
    assert "By cross-validation on 100 labelled target rows" in second.out
    low, high = TextAdapter.load("out/model.npz").explain().comparison.adapted_score.interval
    assert low < accuracy() < high
    assert f"{low:.1%} and {high:.1%}" in Path("out/report.html").read_text(encoding="utf-8")


def test_typed_labels_survive_every_run_and_are_not_asked_for_again(run, truth, write_csv):
    run(*ADAPT)
    rows = read_sheet("out/to-label.csv")
    typed = {text: truth[text] for text, _ in rows[:30]}
    typed[rows[0][0]] = {"positive": "negative", "negative": "positive"}[truth[rows[0][0]]]
    filled = write_csv("out/to-label.csv", HEADER, *((t, typed.get(t, "")) for t, _ in rows[::-1]))
    saved = filled.read_bytes()

    forgetful = run(*ADAPT)
    assert "to-label.csv has 30 labels that this run does not use" in forgetful.err
    assert not typed.keys() & dict(read_sheet("out/to-label-2.csv"))

    [again] = commands(forgetful.out)
    done = run(*again)
    assert "to-label-2.csv has no label yet" in done.err
    assert commands(done.out) == [again]
    assert filled.read_bytes() == saved
    assert len(dict(read_sheet("out/to-label-2.csv")).keys() - typed.keys()) == 100
    kept = {text: label for text, label, sure in read("out/predictions.csv") if text in typed}
    assert kept == typed
    assert sorted(path.name for path in Path("out").glob("to-label*")) == (
        ["to-label-2.csv", "to-label.csv"]
    )


def test_labels_saved_during_a_run_survive(run, write_csv, monkeypatch):
    explain = TextAdapter.explain

    def type_meanwhile(adapter):
        write_csv("out/to-label.csv", HEADER, ("A text", "positive"))
        return explain(adapter)

    Path("out").mkdir()
    write_csv("out/to-label.csv", HEADER, ("A text", ""))
    monkeypatch.setattr(TextAdapter, "explain", type_meanwhile)
    assert run(*ADAPT).status == 0
    assert read("out/to-label.csv") == [["A text", "positive"]]


def test_no_sheet_is_ever_written_over(run, monkeypatch):
    def names():
        return sorted(path.stem for path in Path("out").glob("to-label*"))

    run(*ADAPT)
    sheet = Path("out/to-label.csv")
    edited = sheet.read_bytes().replace(b" the ", b" THE ", 1)

    def save_at_the_last_moment(*_):
        sheet.write_bytes(edited)

    with monkeypatch.context() as patch:
        patch.setattr(TextAdapter, "save", save_at_the_last_moment)
        assert run(*ADAPT).status == 0
    assert (names(), sheet.read_bytes()) == (["to-label"], edited)
    run(*ADAPT)
    assert (names(), sheet.read_bytes()) == (["to-label", "to-label-2"], edited)
    Path("mine.csv").write_bytes(edited)
    for name in sheet, Path("mine.csv"):
        done = run("predict", "out/model.npz", "target.csv", "--out", name)
        assert "no record of writing it" in done.err
        assert name.read_bytes() == edited


def test_a_copy_in_another_format_takes_the_sheets_name(tmp_path):
    (tmp_path / "to-label.xlsx").write_bytes(b"a copy")
    assert sheets.name_for(b"text,label,id", tmp_path).name == "to-label-2.csv"


@pytest.mark.parametrize("saved_as", ["xlsx", "cp1252"])
def test_a_sheet_as_people_save_it_finds_its_rows(write_csv, saved_as):
    texts = ["  two\nlines ", "=) fine", "café 😀 好", "long " * 8000, "unlabelled", "two lines"]
    write_csv("target.csv", ["Body"], *([text] for text in texts))
    rows = [
        ("long " * 6553 + "lo", "negative.", text_id(texts[3])),
        ("unlabelled", None, text_id(texts[4])),
        ("café 😀 好" if saved_as == "xlsx" else "café ?? ?", " Positive", text_id(texts[2])),
        ("'=) fine", "POSITIVE", None),
        ("two\r\nlines", "Negative", "7"),
    ]
    if saved_as == "xlsx":
        name, book = "to-label.xlsx", openpyxl.Workbook()
        for row in (*HEADER, "id"), *rows:
            book.active.append(row)
        book.save(name)
    else:
        with open(name := "to-label.csv", "w", newline="", encoding="cp1252") as file:
            csv.writer(file, delimiter=";").writerows([(*HEADER, "id"), *rows])
    with pytest.warns(UserWarning, match="skips 1 row"):
        found = inputs("--labels", name, "--text-column", "Body", "--text-column", "text")
    assert found.typed == ["negative", "positive", "positive", "negative", None, "negative"]
    assert found.learned == [*found.typed[:5], None]  # A copy of a text does not count twice.


def test_a_label_goes_to_no_text_but_its_own(write_csv):
    start = "same " * 5000
    write_csv("target.csv", ["text"], [start + "good"], [start + "bad"], ["Worth it👍"])
    write_csv("typed.csv", HEADER, (start + "bad", "negative"), ("Worth it?", "negative"))
    with pytest.warns(UserWarning, match="matches 1 labelled row, first seen in typed.csv, row 3"):
        assert inputs("--labels", "typed.csv").typed == [None, "negative", None]


@pytest.mark.parametrize(("cells", "meant"), [("01", "01"), ("11", "11"), ("22", "11")])
def test_a_typed_class_is_not_mapped_again(corpus, truth, write_csv, cells, meant):
    numbers = [1 + (label == "positive") for label in corpus.source_labels]
    write_csv("source.csv", HEADER, *zip(corpus.source, numbers, strict=True))
    write_csv("typed.csv", HEADER, *zip(truth, cells, strict=False))
    found = inputs("--map-label", "1=0", "2=1", "--labels", "typed.csv")
    assert "".join(filter(None, found.typed)) == meant


@pytest.mark.parametrize("cells", ["11112", "012", "12"])
def test_a_file_that_can_be_read_in_two_ways_is_refused(corpus, truth, write_csv, cells):
    numbers = [1 + (label == "positive") for label in corpus.source_labels]
    write_csv("source.csv", HEADER, *zip(corpus.source, numbers, strict=True))
    write_csv("typed.csv", HEADER, *zip(truth, cells, strict=False))
    with pytest.raises(ValueError, match="typed.csv has '2', which .* and '1', which is both"):
        inputs("--map-label", "1=0", "2=1", "--labels", "typed.csv")


def test_ids_sorted_apart_from_their_texts_are_passed_over(truth, write_csv):
    texts = list(truth)[:20]
    rows = zip(texts, map(truth.get, texts), sorted(map(text_id, texts)), strict=True)
    write_csv("typed.csv", [*HEADER, "id"], *rows)
    assert inputs("--labels", "typed.csv").typed[:20] == list(truth.values())[:20]


def test_skipped_rows_give_neither_a_score_nor_the_balance(run, truth, write_csv):
    """The rows are skipped by position, so nothing but the sheet itself can show it."""
    rows = [[text, label, text_id(text)] for text, label in list(truth.items())[:100]]
    for row in rows[:60:3] + rows[60:]:
        row[1] = ""
    done = run(*ADAPT, "--labels", write_csv("typed.csv", [*HEADER, "id"], *rows))
    assert "skips 20 rows" in done.err
    assert "% correct" not in done.out
    assert TextAdapter.load("out/model.npz").explain().balance_from == "guess"

    write_csv("rest.csv", HEADER, *((text, truth[text]) for text, _, _ in rows[:54:3]))
    assert inputs("--labels", "typed.csv", "--labels", "rest.csv").is_sample
    write_csv("own.csv", HEADER, *(row[:2] for row in rows))
    assert inputs("--labels", "own.csv").is_sample


@pytest.mark.parametrize(
    "header",
    [HEADER, ("Text", "Label"), ("avis", "classe"), ("text", "prediction", "confidence")],
    ids=str,
)
def test_predict_replaces_its_own_output_and_nothing_else(run, adapter, write_csv, header):
    adapter.save("model.npz")
    before = Path(write_csv("mine.csv", header, ["good"] * len(header))).read_bytes()
    assert run("predict", "model.npz", "target.csv", "--out", "mine.csv").status == 1
    assert Path("mine.csv").read_bytes() == before
    Path("new.csv").touch()  # As mktemp leaves it.
    Path("link.csv").symlink_to("new.csv")
    for name, file in ("new.csv", "mine.csv"), ("link.csv", "target.csv"), ("new.csv", "mine.csv"):
        assert run("predict", "model.npz", file, "--out", name).status == 0
    assert [row[0] for row in read("new.csv")] == ["good"]


def test_no_edited_output_is_replaced(run):
    run(*ADAPT)
    Path("out").rename("moved")
    for name in "predictions.csv", "report.html", "model.npz":
        path = Path("moved", name)
        ours = path.read_bytes()
        path.write_bytes(edited := ours.replace(b"e", b"E", 1))
        for done in (
            run(*ADAPT, "--out", "moved"),
            run("predict", "model.npz", "target.csv", "--out", path),
        ):
            assert (done.status, path.read_bytes()) == (1, edited)
            assert f"{path} has changed since" in done.err
        path.write_bytes(ours)
    assert run(*ADAPT, "--out", "moved").status == 0


def test_an_output_saved_during_a_run_survives(run, monkeypatch):
    monkeypatch.setattr(TextAdapter, "save", lambda *_: Path("out/predictions.csv").write_text("a"))
    assert run(*ADAPT).status == 1
    assert Path("out/predictions.csv").read_text() == "a"


def test_labels_from_standard_input_beside_a_named_column(corpus, write_csv, monkeypatch):
    write_csv("target.csv", ["Words"], ["one"], ["two"])
    write_csv(
        "source.csv", ("Words", "label"), *zip(corpus.source, corpus.source_labels, strict=True)
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"text,label\ntwo,positive\n")))
    assert inputs("--labels", "-", "--text-column", "Words").typed == [None, "positive"]


def test_ids_given_as_labels_get_one_message(run, truth, write_csv):
    write_csv("typed.csv", HEADER, *zip(truth, ["positive", *range(99)], strict=False))
    done = run(*ADAPT, "--labels", "typed.csv")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "or 94 more labels. The classes are" in done.err


@pytest.mark.parametrize("name", ["source.csv", "target.csv"])
@pytest.mark.parametrize("options", ["--join-columns a b", "--text-column a --text-column text"])
def test_a_table_of_numbers_is_sent_to_the_estimators(run, write_csv, name, options):
    write_csv(name, ("a", "b", "label"), *((n, n / 7e6, "xy"[n % 2]) for n in range(30)))
    done = run(*ADAPT, *options.split())
    assert (done.status, Path("out").exists()) == (1, False)
    assert re.search(f"{name} holds numbers .* 30 of 30 .*StiefelClassifier", done.err)


def test_a_title_and_a_body_make_one_text(run, write_csv):
    rows = [("Great", "I love it", "x"), ("", "No title", "y"), ("No body", "", "z")]
    joined = ["Great\nI love it", "No title", "No body"]
    write_csv("target.csv", ("Title", "body", "id"), *rows)
    found = inputs("--join-columns", "title", "body")
    assert found.target.texts == joined
    assert "text from 'Title' and 'body'" in found.account[1]
    assert "text from 'text'" in found.account[0]
    assert "has none of the --join-columns 'title', 'body'" in found.account[0]
    write_csv("to-label.csv", HEADER, (joined[0], "positive"))
    found = inputs("--join-columns", "title", "body", "--labels", "to-label.csv")
    assert found.account[2].endswith("text from 'text', labels from 'label'.")
    with pytest.raises(ValueError, match="target.csv has no column 'bdy' for --join-columns"):
        inputs("--join-columns", "title", "bdy")
    write_csv("target.csv", *(row[::-1] for row in rows))
    found = inputs("--no-header", "--join-columns", "3", "2")
    assert found.target.texts == joined
    assert "no header, text from column 3 and column 2." in found.account[1]


def test_the_only_two_columns_are_joined_and_neither_is_a_label(run, write_csv):
    write_csv("target.csv", ("Great", "I love it"), ("Bad", "It broke"))
    target = inputs("--no-header", "--join-columns", "1", "2").target
    assert (target.texts, target.label_column) == (["Great\nI love it", "Bad\nIt broke"], None)
    target = inputs("--no-header", "--join-columns", "2", "1").target
    assert target.texts == ["I love it\nGreat", "It broke\nBad"]
    with pytest.raises(ValueError, match="target.csv: column 2 cannot be both"):
        inputs("--no-header", "--join-columns", "1", "2", "--label-column", "2")
    write_csv("source.csv", ("Great", "I love it"), ("Bad", "It broke"))
    done = run(*ADAPT, "--no-header", "--join-columns", "1", "2")
    assert (done.status, "source.csv has no labels" in done.err) == (1, True)


def test_a_folder_has_no_numbered_columns_to_join(tmp_path):
    for name in "positive", "negative":
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "1.txt").write_text(f"A {name} review")
    found = inputs("--target", "in", "--no-header", "--join-columns", "1", "2")
    assert found.target.texts == ["A negative review", "A positive review"]


def test_options_for_the_other_inputs_do_not_hide_the_sheet(corpus, write_csv):
    rows = zip(corpus.source, corpus.source_labels, strict=True)
    write_csv("source.csv", ("Words", "Stars"), *rows)
    write_csv("target.csv", ["Words"], ["one"], ["two"])
    write_csv("typed.csv", HEADER, ("two", "positive"), ("elsewhere", "negative"))
    with pytest.warns(UserWarning, match="learned from as a further document"):
        found = inputs("--labels", "typed.csv", "--text-column", "Words", "--label-column", "Stars")
    assert found.adapted_texts == ["one", "two", "elsewhere"]
    assert (found.typed, found.learned) == ([None, "positive"], [None, "positive", "negative"])
    assert found.account[-1] == "The counts for the target include 1 document from --labels."


@pytest.mark.parametrize("body", ["body", "text"])
def test_labels_with_only_some_of_the_joined_columns_are_refused(corpus, write_csv, body):
    rows = zip(corpus.source, corpus.source, corpus.source_labels, strict=True)
    write_csv("source.csv", ("title", body, "label"), *rows)
    write_csv("target.csv", ("title", body), ("Great", "I love it"), ("", "It broke"))
    options = "--labels", "typed.csv", "--join-columns", "title", body
    write_csv("typed.csv", (body, "label"), ("I love it", "positive"), ("It broke", "negative"))
    with pytest.raises(ValueError, match="typed.csv has no column 'title' for --join-columns"):
        inputs(*options)
    write_csv("typed.csv", ("review", "label"), ("It broke", "negative"), ("I love it", "positive"))
    with pytest.raises(ValueError, match="typed.csv, row 3 holds only a part of a target row's"):
        inputs(*options)
    write_csv("typed.csv", HEADER, ("Great\nI love it", "positive"))  # A sheet without its ids.
    assert inputs(*options).typed == ["positive", None]


def test_labels_are_not_read_from_another_text_column_than_the_named_one(corpus, write_csv):
    rows = zip(corpus.source, corpus.source_labels, strict=True)
    write_csv("source.csv", ("title", "stars"), *rows)
    write_csv("target.csv", ["title"], ["Great"], ["Bad"])
    write_csv("typed.csv", ("title", "body", "label"), ("Great", "I love it", "positive"))
    with pytest.raises(ValueError, match="typed.csv: no column is named 'stars'"):
        inputs("--labels", "typed.csv", "--text-column", "title", "--label-column", "stars")


def test_no_label_that_is_learned_from_is_scored(corpus, truth, write_csv):
    first, second, third = list(truth.items())[:3]
    repeat = corpus.source[0], corpus.source_labels[0]
    write_csv("target.csv", HEADER, first, second, (f" {first[0]}", first[1]), third, repeat)
    write_csv("typed.csv", HEADER, first)
    found = inputs("--labels", "typed.csv")
    assert found.scored == [None, second[1], None, third[1], None]
    assert "no score for 3 rows whose text" in found.account[1]

    found = inputs("--labels", "target.csv")
    assert not any(found.scored)
    assert found.learned == [first[1], second[1], None, third[1], repeat[1]]


@pytest.mark.parametrize("n_short", [1, 70])
def test_a_typed_label_that_is_no_class_is_an_error(run, truth, write_csv, n_short):
    rows = [(text, y[:3] if at < n_short else y) for at, (text, y) in enumerate(truth.items())]
    write_csv("typed.csv", HEADER, *rows[:100])
    done = run(*ADAPT, "--labels", "typed.csv")
    assert (done.status, Path("out").exists()) == (1, False)
    for short in {label for _, label in rows[:n_short]}:
        at = [2 + number for number, row in enumerate(rows) if row[1] == short]
        place = f"first seen in typed.csv, row {at[0]}"
        assert re.search(rf"'{short}' \({len(at)} rows?, {place}\)", done.err)
    renamings = [f"{label[:3]}={label}" for label in list(truth.values())[:n_short]]
    found = inputs("--labels", "typed.csv", "--map-label", *renamings)
    assert found.learned[:100] == list(truth.values())[:100]


def test_a_declared_class_is_learned_even_from_one_row(run, truth, write_csv):
    added = dict(zip(truth, ["-1", "NA", "na", "Na"], strict=False))
    write_csv("typed.csv", HEADER, *({**dict(list(truth.items())[:20]), **added}.items()))
    done = run(*ADAPT, "--labels", "typed.csv", "--add-class", "NA", "-1", "unused")
    assert (done.status, "warning" in done.err) == (0, False)
    classes = TextAdapter.load("out/model.npz").classes_.tolist()
    assert classes == ["-1", "NA", "negative", "positive"]
    assert [row[1] for row in read("out/predictions.csv")[:4]] == ["-1", *["NA"] * 3]


def test_a_class_that_only_the_target_has_is_never_left_out_of_the_score(run, truth, write_csv):
    write_csv("target.csv", HEADER, *(truth | dict.fromkeys(list(truth)[::4], "neutral")).items())
    done = run(*ADAPT)
    assert "not scored, as no class is called 'neutral' (50 rows, first seen in row 2)" in done.out
    assert "% correct" not in done.out
    done = run(*ADAPT, "--add-class", "neutral")
    accuracy = np.mean([row[1] == row[2] for row in read("out/predictions.csv")])
    assert f"On {len(truth)} labelled target rows: {accuracy:.1%} correct" in done.out
    assert "No training row has the class 'neutral', so it is never predicted" in done.out
    assert "--balanced" not in done.out + Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            ["postive", "negative"],
            r"'postive' \(1 row\) may be a misspelling of 'positive'.*--add-class",
        ),
        (["0", "1"], "'more.csv' has the labels '0', '1', and none of the classes 'negative'"),
    ],
)
def test_a_source_with_a_second_name_for_a_class_is_refused(write_csv, labels, message):
    write_csv("more.csv", HEADER, *zip(["good", "bad"], labels, strict=True))
    words = [*ADAPT[:2], "more.csv", *ADAPT[2:]]
    with pytest.raises(ValueError, match=message):
        Inputs(parse(words))
    assert Inputs(parse([*words, "--add-class", *labels])).source_labels[-2:] == labels


def test_a_later_file_corrects_an_earlier_one(truth, write_csv):
    text = next(iter(truth))
    write_csv("old.csv", HEADER, (text, "negative"))
    write_csv("new.csv", HEADER, (text, "positive"))
    with pytest.warns(UserWarning, match="old.csv, row 2 and new.csv, row 2"):
        found = inputs("--labels", "old.csv", "--labels", "new.csv")
    assert found.typed[0] == found.learned[0] == "positive"


def test_a_target_in_other_labels_is_told_to_map_them(run, truth, write_csv):
    numbers = {"negative": "-1", "positive": "1.0"}
    write_csv("target.csv", HEADER, *((text, numbers[label]) for text, label in truth.items()))
    [command] = commands(summary := run(*ADAPT).out)
    assert "declare any new class with --add-class" in " ".join(summary.split())
    assert command == [*ADAPT, "--map-label", "-1=CLASS", "1.0=CLASS"]
    assert inputs("--map-label", "-1=Negative", "1=positive").scored == list(truth.values())
    with pytest.warns(UserWarning, match="renames '7', which no row has"):
        inputs("--map-label", "7=positive")
    with pytest.raises(ValueError, match="In --labels, no class is called.*--map-label"):
        inputs("--labels", "target.csv")
    write_csv("typed.csv", HEADER, ("one", "pos"), ("two", "pos"))
    with pytest.raises(ValueError, match="In --labels, no class is called 'pos'"):
        inputs("--labels", "typed.csv")


def test_after_adapting_hurt_the_printed_command_gives_the_better_predictions(
    run, adapter, truth, write_csv
):
    opinions = adapter.predict(list(truth), adapted=False).tolist()
    write_csv("target.csv", ("my words", "label"), *zip(truth, opinions, strict=True))
    done = run(*ADAPT, "--text-column", "text", "--text-column", "my words")
    assert "Verdict: adapting hurt." in done.out
    assert "predictions.csv holds the adapted model's predictions" in done.out
    assert run(*commands(done.out)[0]).status == 0
    assert [row[2] for row in read("out/predictions-unadapted.csv")] == opinions
    assert len(read("out/to-label.csv")) == 100


def test_labels_that_favour_the_unadapted_model_get_its_predictions(run, adapter, truth, write_csv):
    opinions = list(zip(truth, adapter.predict(list(truth), adapted=False).tolist(), strict=True))
    write_csv("typed.csv", HEADER, *opinions[:100])
    write_csv("target.csv", HEADER, *opinions)
    done = run(*ADAPT, "--labels", "typed.csv")
    assert [(row[0], row[2]) for row in read("out/predictions.csv")] == opinions
    assert "predictions.csv holds the unadapted model's predictions" in done.out
    assert f"On {len(opinions) - 100} labelled target rows: 100.0% correct." in done.out
    assert "little or no difference" not in done.out + Path("out/report.html").read_text("utf-8")


def test_a_sheet_with_only_the_positives_marked_gets_no_score(run, truth, write_csv):
    rows = [(text, label * (label == "positive")) for text, label in list(truth.items())[:100]]
    done = run(*ADAPT, "--labels", write_csv("typed.csv", HEADER, *rows))
    page = Path("out/report.html").read_text("utf-8")
    assert "Their accuracy is unknown" in done.out
    assert "Accuracy is unknown" in page
    assert "(all are 'positive'): they seem to be no random sample" in done.out
    assert "% correct" not in done.out + page


def test_the_sheet_is_a_fair_sample_though_the_complaints_are_marked(run, truth, write_csv):
    write_csv("target.csv", HEADER, *((text, y * (y == "negative")) for text, y in truth.items()))
    run(*ADAPT)
    asked = [truth[text] == "negative" for text, _ in read_sheet("out/to-label.csv")]
    share = np.mean([label == "negative" for label in truth.values()])
    assert np.mean(asked) == pytest.approx(share, abs=0.1)


def test_one_label_on_a_placeholder_does_not_overrule_the_others(run, truth, write_csv):
    marks = [("No comment", label) for label in ["positive"] * 5 + ["negative"] + [""] * 30]
    rows = [(text, label * (at < 60)) for at, (text, label) in enumerate(truth.items())]
    write_csv("target.csv", HEADER, *marks, *rows)
    done = run(*ADAPT, "--labels", "target.csv")
    predicted = [row[2] for row in read("out/predictions.csv")[:36]]
    assert predicted == ["positive"] * 5 + ["negative"] + ["positive"] * 30
    confidences = [float(row[3]) for row in read("out/predictions.csv")[:36]]
    assert confidences == pytest.approx([1] * 6 + [5 / 6] * 30, abs=1e-4)
    assert "repeated in 35 rows, most often 'No comment'" in done.out
    assert "correct if each distinct text counts once" in done.out


def test_a_model_that_loses_to_a_constant_guess_is_not_praised(run, adapter, truth, write_csv):
    """Most texts are called positive, and the few others are ones that the model takes for so."""
    liked = np.flatnonzero(adapter.predict(list(truth)) == "positive")[:12]
    labels = np.where(np.isin(np.arange(len(truth)), liked), "negative", "positive")
    write_csv("target.csv", HEADER, *zip(truth, labels, strict=True))
    done = run(*ADAPT)
    top = Path("out/report.html").read_text("utf-8").partition("Did adapting help?")[0]
    assert "helped" not in done.out + top
    for shown in done.out, top:
        assert f"{np.mean(labels == 'positive'):.1%}" in shown.partition("Always naming the")[2]
        assert "almost never finds" in shown
        assert "--balanced" in shown


def test_the_next_command_runs_where_the_program_is_not_on_the_path(run, monkeypatch):
    monkeypatch.setattr("sys.argv", [".venv/bin/stiefel-da"])
    monkeypatch.setenv("PATH", "")
    assert "\n  .venv/bin/stiefel-da adapt source.csv" in run(*ADAPT).out


def test_the_prior_and_the_class_weights_reach_the_model(run, corpus, truth):
    done = run(*ADAPT, "--target-prior", "Negative=10%", "--balanced")
    assert "guess" not in done.out
    peer = TextAdapter(
        target_prior={"negative": 0.1, "positive": 0.9}, class_weight="balanced", random_state=0
    ).fit(corpus.source, corpus.source_labels, truth.keys())
    np.testing.assert_allclose(
        TextAdapter.load("out/model.npz").predict_proba(list(truth)),
        peer.predict_proba(list(truth)),
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target-prior spam=0.1", "not among the classes 'negative', 'positive'"),
        ("--target-prior negative=0.5 positive=0.2", "sum to 0.7"),
        ("--target-prior negative=0.5 --target-prior Negative=0.5", "twice"),
        ("--map-label a=b a=c", "two new names"),
        ("--join-columns titel bdy", "No input has the columns 'titel', 'bdy'"),
        ("--labels source.csv", "both as a source and as --labels"),
        ("--labels target.csv", "no column has a usual name for the label"),
        ("--labels absent.csv", "absent.csv: No such file"),
    ],
)
def test_a_bad_option_is_named_before_any_work(run, arguments, message):
    done = run(*ADAPT, *arguments.split())
    assert (done.status, Path("out").exists()) == (1, False)
    assert message in done.err


@pytest.mark.parametrize("option", ["--target-prior a=30", "--target-prior 0.3", "--map-label a"])
def test_a_malformed_pair_shows_its_form(option, capsys):
    with pytest.raises(SystemExit):
        parse([*ADAPT, *option.split()])
    assert ", such as " in capsys.readouterr().err


@pytest.mark.parametrize("n_typed", [0, 3, 6])
def test_a_tiny_target_is_told_nothing_untrue(run, truth, write_csv, n_typed):
    rows = list(truth.items())[:6]
    write_csv("target.csv", ["text"], *([text] for text, _ in rows))
    labels = ["--labels", write_csv("typed.csv", HEADER, *rows[:n_typed])] if n_typed else []
    out, page = run(*ADAPT, *labels).out, Path("out/report.html").read_text("utf-8")
    for untrue in "the adapted model", "also studied", "Label 100", "estimate its", "Adapting chan":
        assert untrue not in out + page
    assert "this model is not adapted" in page
    assert "Collect more target documents" in page
    assert ("There is no label in the target" in page) == (n_typed == 0)
    assert ("the regression's predictions" in out) == (n_typed > 0)
    assert ("predictions.csv holds only your own labels" in out) == (n_typed == 6)


def test_after_losing_to_regression_the_printed_command_learns_more_labels(
    run, truth, write_csv, monkeypatch
):
    right = np.arange(200) % 2
    best, ours, worst = (np.eye(2)[right ^ (np.arange(200) < wrong)] for wrong in (10, 40, 60))
    lost = compare(np.array(["negative", "positive"]), right, ours, worst, same_labels=best)
    monkeypatch.setattr(TextAdapter, "compare", lambda *_, **__: lost)
    write_csv("target.csv", HEADER, *truth.items())
    write_csv("typed.csv", HEADER, *list(truth.items())[:20])
    out = run(*ADAPT, "--labels", "typed.csv").out
    for shown in out, Path("out/report.html").read_text("utf-8"):
        assert "the unadapted model did not: it scores 70.0%" in shown
        assert "--unadapted" not in shown
        assert "estimate its accuracy" not in shown
    assert "The verdict rests on those 200 rows. A second score, from --labels:\nBy" in out
    again = parse(commands(out)[0])
    assert again.labels == [Path("target.csv"), Path("typed.csv")]  # Typed corrections still win.
    assert Inputs(again).learned == list(truth.values())


@pytest.mark.parametrize(("share", "is_percent"), [("10", True), ("200", False), ("200%", False)])
def test_a_share_above_one_may_be_a_percentage(share, is_percent, capsys):
    with pytest.raises(SystemExit):
        parse([*ADAPT, "--target-prior", f"negative={share}"])
    error = capsys.readouterr().err
    assert "from 0 to 1" in error
    assert (f"Did you mean negative={share}%?" in error) == is_percent
