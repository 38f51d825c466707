import json
import subprocess
import sys

import numpy as np
import pytest

from stiefel_da import TextAdapter
from stiefel_da._text.teacher.cache import encode_cached
from stiefel_da._text.teacher.encoder import make_encoder

SMALL_MODEL = "intfloat/e5-small-v2"


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("STIEFEL_DA_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def task():
    """The domains share no telling word, and the source's own are weak. Only a teacher can help."""
    rng = np.random.default_rng(0)
    truth = {}

    def domain(name, size, reliability):
        labels = rng.choice(["bad", "good"], size)
        texts = []
        for label in labels:
            moods = np.where(rng.random(4) < reliability, label, rng.choice(["bad", "good"], 4))
            words = [f"{name}{mood}{rng.integers(8)}" for mood in moods]
            texts.append(" ".join(words + [f"filler{n}" for n in rng.integers(40, size=5)]))
        truth.update(zip(texts, labels, strict=True))
        return texts, labels

    source, target, new = domain("s", 200, 0.4), domain("t", 200, 0.9), domain("t", 200, 0.9)

    def wise(texts):
        return [[truth[text] == "good", 0.01 * len(text)] for text in texts]

    return source, target, new, wise


def fit(task, teacher):
    (texts, labels), (target, _), _, _ = task
    return TextAdapter(teacher=teacher, random_state=0).fit(texts, labels, target)


def test_a_good_teacher_teaches_words_that_hold_on_new_texts(task):
    _, _, (new, labels), wise = task
    taught = fit(task, wise)
    assert np.mean(taught.predict(new) == labels) > 0.9

    def contrary(texts):
        """It reads the source as before, and the target the other way round."""
        return [
            [is_good != (text[0] == "t"), rest]
            for text, (is_good, rest) in zip(texts, wise(texts), strict=True)
        ]

    assert np.mean(fit(task, contrary).predict(new) == labels) < 0.1
    teaching = taught.teaching_
    assert (teaching.name, teaching.used, teaching.n_held_out) == ("wise", True, 200)
    assert teaching.word_accuracy < teaching.teacher_accuracy == pytest.approx(1)
    assert teaching.agreement > 0.9


@pytest.mark.filterwarnings("ignore:The labelled documents seem")
@pytest.mark.parametrize(("n_labels", "random_sample"), [(1, True), (60, False)])
def test_labels_that_cannot_score_a_worse_teacher_do_not_let_it_in(corpus, n_labels, random_sample):
    def misleading(texts):
        """It is right about most of the source, and wrong about the target."""
        if texts == corpus.source:
            return [[(y == "positive") != (i % 4 == 0)] for i, y in enumerate(corpus.source_labels)]
        return [[label == "negative"] for label in corpus.target_labels]

    labels = corpus.target_labels[:n_labels] + [None] * (200 - n_labels)
    data = corpus.source, corpus.source_labels, corpus.target
    alone, taught = (
        TextAdapter(teacher=given, random_state=0).fit(
            *data, target_labels=labels, random_sample=random_sample
        )
        for given in (None, misleading)
    )
    assert taught.teaching_.weight < 0.01 if random_sample else not taught.teaching_.used
    ours, theirs = (
        np.mean(m.predict(corpus.target) == corpus.target_labels) for m in (taught, alone)
    )
    assert ours > theirs - 0.02


def test_a_teacher_is_judged_on_documents_not_trained_on(task):
    """Answers that no word predicts can be memorised, but not repeated on other documents."""
    (source, _), _, _, wise = task
    coin = np.random.default_rng(1)

    def erratic(texts):
        return wise(texts) if texts == source else [[coin.integers(2), 0.5] for _ in texts]

    assert fit(task, erratic).teaching_.overruled


@pytest.mark.parametrize("scale", [1, 0])
def test_a_poor_teacher_is_left_out_and_costs_nothing(task, scale):
    rng = np.random.default_rng(0)
    taught = fit(task, lambda texts: scale * rng.normal(size=(len(texts), 16)))
    assert "left out" in str(taught.explain().teaching)
    new = task[2][0]
    np.testing.assert_array_equal(taught.predict_proba(new), fit(task, None).predict_proba(new))


def test_target_labels_weigh_a_teacher_that_the_source_cannot_tell_from_noise(task):
    (source, labels), (target, truth), (new, answers), wise = task
    noise = np.random.default_rng(0).normal(0.5, 0.1, (200, 2))

    def teacher(texts):
        return noise if texts == source else wise(texts)

    known = [*truth[:6], *[None] * 194]
    alone, taught = (
        TextAdapter(teacher=given, random_state=0).fit(source, labels, target, target_labels=known)
        for given in (None, teacher)
    )
    assert not fit(task, teacher).teaching_.used
    assert taught.teaching_.used
    # Six labels decide 36% of the weight, and the teacher gets over its third of that.
    assert 0.36 / 3 < taught.teaching_.weight < 0.36
    assert np.mean(taught.predict(new) == answers) > np.mean(alone.predict(new) == answers)


def test_a_teacher_that_the_guard_sets_aside_is_not_called_used(task):
    source, (target, _), _, wise = task
    found = TextAdapter(teacher=wise).fit(*source, target[:3]).explain()
    assert found.n_changed == 0
    assert not found.teaching.used
    assert "left out by a safeguard" in str(found.teaching)


def test_the_saved_model_needs_no_teacher(task, tmp_path):
    taught = fit(task, task[3])
    taught.save(tmp_path / "model.npz")
    script = f"""
import sys

class Uninstalled:  # Pymanopt imports PyTorch wherever it finds it.
    def find_spec(self, name, *_):
        if name in ("torch", "sentence_transformers"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Uninstalled())
from stiefel_da import TextAdapter, write_report
model = TextAdapter.load("model.npz")
write_report(model.explain(), "report.html")
print(*model.predict({task[2][0][:20]}))
assert not {{"torch", "sentence_transformers"}} & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == taught.predict(task[2][0][:20]).tolist()
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"agrees with it on {taught.teaching_.agreement:.1%} of 200 target documents" in report


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (lambda texts: np.ones(len(texts)), r"shape \(200,\) for 200 texts"),
        (lambda texts: np.ones((3, 4)), r"shape \(3, 4\)"),
        (lambda texts: np.ones((len(texts), 0)), r"shape \(200, 0\)"),
        (lambda texts: None, r"shape \(\)"),
        (lambda texts: np.full((len(texts), 2), np.nan), "NaN"),
        (lambda texts: texts, "not an array of numbers"),
        (42, "Give a sentence-transformers model"),
    ],
)
def test_bad_teachers(task, teacher, message):
    with pytest.raises(ValueError, match=message):
        fit(task, teacher)


def test_vectors_that_change_width(task):
    (source, _), _, _, wise = task
    with pytest.raises(ValueError, match=r"shape \(200, 2\)"):
        fit(task, lambda texts: wise(texts) if texts == source else np.ones((len(texts), 3)))


def test_without_the_extra_it_says_what_to_install(run, write_csv, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    file = write_csv("a.csv", ("text", "label"), ("good", "yes"), ("bad", "no"))
    done = run("adapt", file, "--target", file, "--out", tmp_path / "out", "--teacher", SMALL_MODEL)
    assert done.status == 1
    assert 'pip install ".[teacher]"' in done.err
    assert not (tmp_path / "out").exists()


def test_each_text_is_encoded_once_for_each_model(tmp_path):
    seen = []

    def encode(texts):
        seen.extend(texts)
        return np.array([[len(text), 0.5] for text in texts])

    assert encode_cached(encode, "one", ["a", "bb", "a"]).tolist() == [[1, 0.5], [2, 0.5], [1, 0.5]]
    assert encode_cached(encode, "one", ["ccc", "bb"])[:, 0].tolist() == [3, 2]
    assert sorted(seen) == ["a", "bb", "ccc"]
    encode_cached(encode, "other", ["a"])
    assert seen[3:] == ["a"]

    (tmp_path / "cache/teachers/one.sqlite").write_text("not a database" * 100)
    with pytest.warns(UserWarning, match="Delete that file"):
        assert encode_cached(encode, "one", ["bb"]).tolist() == [[2, 0.5]]


@pytest.fixture(scope="module")
def library():
    return pytest.importorskip("sentence_transformers")


def test_a_real_model_by_name_and_from_a_folder(library, tmp_path):
    texts = ["A sturdy pan.", "It broke at once."]
    peer = library.SentenceTransformer(SMALL_MODEL)
    expected = peer.encode([f"query: {text}" for text in texts])
    assert np.abs(expected - peer.encode(texts)).max() > 1e-3
    peer.save(str(folder := tmp_path / "e5-copy"), create_model_card=False)
    peer.save(str(renamed := tmp_path / "my-teacher"))
    for teacher in SMALL_MODEL, folder, renamed, peer, library.SentenceTransformer(str(folder)):
        np.testing.assert_allclose(make_encoder(teacher)(texts), expected, atol=1e-5)


@pytest.mark.usefixtures("library")
def test_a_folder_that_is_no_model_or_that_brings_code(tmp_path):
    with pytest.raises(ValueError, match="could not be loaded. Check the name"):
        make_encoder(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Layer: ...")
    module = {"idx": 0, "name": "0", "path": "", "type": "own.Layer"}
    (tmp_path / "modules.json").write_text(json.dumps([module]))
    with pytest.raises(ValueError, match="never allowed"):
        make_encoder(tmp_path)
    assert not (tmp_path / "ran").exists()
