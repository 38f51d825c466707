import random
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import binomtest, kstest
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from stiefel_da import TextAdapter, mmd
from stiefel_da._cli.demo.corpus import reviews
from stiefel_da._words.tokens import terms, tokens


def test_it_beats_regression_on_the_sources_own_tf_idf(adapter, corpus):
    words = TfidfVectorizer(analyzer=terms, sublinear_tf=True, min_df=2)
    plain = make_pipeline(words, LogisticRegression(C=10)).fit(corpus.source, corpus.source_labels)
    adapted, unadapted = (adapter.predict(corpus.target, adapted=a) for a in (True, False))
    assert np.mean(unadapted == plain.predict(corpus.target)) > 0.97
    comparison = adapter.compare(corpus.target, corpus.target_labels)
    assert comparison.adapted == np.mean(adapted == corpus.target_labels)
    assert comparison.unadapted == np.mean(unadapted == corpus.target_labels)
    assert adapter.explain().n_changed == np.sum(unadapted != adapted)
    assert comparison.adapted > comparison.unadapted + 0.1


@pytest.mark.parametrize(
    ("good", "bad", "source_things", "target_things"),
    [
        (["很好", "非常满意"], ["不好", "很失望"], ["这本书", "故事"], ["耳机", "电池"]),
        (["良いです", "最高"], ["良くない", "最悪"], ["この本は", "物語は"], ["電池は", "音は"]),
        ([" is good", " will last"], [" is not good", " will never last"], ["book"], ["pan"]),
        ([" 10/10 👍"], [" 1/10 👎"], ["12 34 kg"], ["pan"]),
    ],
    ids=["Chinese", "Japanese", "negations", "few words among numbers"],
)
def test_languages(good, bad, source_things, target_things):
    rng = random.Random(0)
    labels = [1, -1] * 30

    def texts(things):
        return [rng.choice(things) + rng.choice(good if label > 0 else bad) for label in labels]

    fitted = TextAdapter(random_state=0).fit(texts(source_things), labels, texts(target_things))
    assert fitted.predict(texts(target_things)).tolist() == labels
    word = target_things[0][:2] if target_things != ["pan"] else "pan"
    assert fitted.explain().word(word).target_count > 0


def test_target_labels_line_up_past_empty_texts_and_can_bring_a_class(corpus):
    orders = [f"Where is my parcel, order {number}?" for number in range(40)]
    target = ["", *orders, *corpus.target]
    known = ["positive", *["query"] * 10, *[None] * 30, *corpus.target_labels[:50], *[None] * 150]
    fitted = TextAdapter(random_state=0)
    fitted.fit(
        corpus.source, corpus.source_labels, target, target_labels=known, added_classes=["query"]
    )
    assert set(fitted.predict(orders[10:])) == {"query"}
    assert np.mean(fitted.predict(corpus.target[50:]) == corpus.target_labels[50:]) > 0.85
    assert fitted.explain().comparison.n_labelled == 60
    asked = {target[position] for position in fitted.suggest(target, 1000)}
    assert asked == {*orders[10:], *corpus.target[50:]} - {*corpus.target[:50]}


def test_suggestions_are_a_fair_sample_of_a_sorted_file():
    asked = TextAdapter(random_state=0).suggest(map(str, range(10_000)), 400)
    assert len(set(asked)) == 400
    assert kstest(asked[:100] / 10_000, "uniform").pvalue > 0.01


def test_three_classes_split_into_their_words():
    things = {"fruit": "apple pear", "tool": "hammer saw", "pet": "cat dog"}
    labels = list(things) * 20
    source = [f"my {things[label]}" for label in labels]
    target = [f"your {things[label]} here" for label in labels]
    fitted = TextAdapter(random_state=0).fit(source, labels, target)
    example = fitted.explain_text("A hammer, a saw, a dog")
    assert (example.label, example.runner_up) == ("tool", "pet")
    _, pet, tool = np.log(fitted.predict_proba([example.text])[0])
    assert sum(share for _, share in example.pieces) + example.baseline == pytest.approx(tool - pet)


def test_pandas_columns_with_gaps(adapter, corpus):
    source = pd.DataFrame({"text": corpus.source, "label": corpus.source_labels})
    gaps = pd.DataFrame({"text": [None, "stray", "  "], "label": ["positive", None, "negative"]})
    source = pd.concat([gaps, source]).convert_dtypes()
    target = pd.Series([np.nan, *corpus.target])
    with pytest.warns(UserWarning, match="Left out 3 source documents"):
        fitted = TextAdapter(random_state=0).fit(source.text, source.label, target)
    np.testing.assert_array_equal(
        fitted.predict_proba(target)[1:], adapter.predict_proba(corpus.target)
    )
    example = fitted.explain().examples["confident"][0]
    assert example.text == target[example.index]
    assert fitted.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("source", "labels", "target", "message"),
    [
        (["a", "b"], ["x", "x"], ["c", "d"], "only one class, 'x'"),
        (["a", "b"], ["x"], ["c", "d"], "source_labels has length 1"),
        (["a", "b"], [None, ""], ["c", "d"], "no row with both"),
        (["a", "b"], [0.5, 1.5], ["c", "d"], "pass them as strings"),
        (["a", "b"], ["x", 1], ["c", "d"], "all strings or all numbers"),
        (["a", "b"], ["x", "y"], "cd", "target_texts must be a list"),
        (pd.DataFrame({"text": ["a"]}), ["x"], ["c", "d"], "one column of a table"),
        (["a", 5], ["x", "y"], ["c", "d"], r"source_texts\[1\] is of type int"),
        (["a", "b"], ["x", "y"], ["c", ""], "target needs at least 2"),
        (["12 -3.5e-2", "NaN;7"], ["x", "y"], ["c", "d"], "source_texts holds numbers.*Stiefel"),
        (["a", "b"], ["x", "y"], ["[1, 2]", "", "0:4", "c"], "target_texts holds .* 2 of 3"),
        (["!", "?"], ["x", "y"], ["...", "-"], "fewer than 2 words"),
        (["a"] * 30, list(range(30)), ["c", "d"], "30 classes"),
        (["a"] * 2004, list(range(501)) * 4, ["c", "d"], "limit is 500"),
    ],
)
def test_bad_input(source, labels, target, message):
    with pytest.raises(ValueError, match=message):
        TextAdapter().fit(source, labels, target)


def test_misuse_after_and_before_fit(adapter):
    with pytest.raises(NotFittedError):
        TextAdapter().explain()
    with pytest.raises(ValueError, match="must be a list"):
        adapter.predict("one text")
    with pytest.raises(ValueError, match="no class is called 'neutral'"):
        adapter.compare(["a", "b"], ["neutral", None])
    with pytest.raises(ValueError, match="No text has a label"):
        adapter.compare(["a"], [None])


def test_the_smallest_corpus_is_explained():
    fitted = TextAdapter().fit(["good", "bad"], [True, False], ["good pan", "bad pan"])
    assert fitted.predict(["good", "bad"]).tolist() == [True, False]
    assert fitted.explain().distances is None
    assert fitted.explain().most_rotated() == []


def test_examples_add_up_to_their_predictions(adapter, corpus):
    examples = adapter.explain().examples
    confidence = adapter.predict_proba(corpus.target).max(axis=1)
    assert examples["confident"][0].confidence == pytest.approx(confidence.max())
    assert examples["doubtful"][0].confidence == pytest.approx(confidence.min())
    assert {example.label for example in examples["confident"]} == {"positive", "negative"}
    assert {example.label == example.unadapted_label for example in examples["changed"]} == {False}
    for example in examples["doubtful"] + examples["changed"]:
        assert example.text == corpus.target[example.index]
        lead = sum(share for _, share in example.pieces) + example.baseline
        assert lead == pytest.approx(logit(confidence[example.index]))


def test_any_word_can_be_looked_up(corpus):
    fitted = TextAdapter().fit(corpus.source, corpus.source_labels, [*corpus.target, "Zebra!"])
    found = fitted.explain()
    word = found.word(" Comfortable ")
    assert word.source_count == sum("comfortable" in tokens(text) for text in corpus.source)
    assert word.target_count == sum("comfortable" in tokens(text) for text in corpus.target)
    assert word.angle == found.rotation.angles[found.rotation.words.index("comfortable")]
    assert str(found.word("zebra")).endswith("0 source and 1 target documents; too rare to measure")
    assert found.word("unicorn").target_count == 0
    assert "function word" in found.word("the").finding
    assert found.least_rotated(1)[0].angle == found.rotation.angles.min()
    assert found.word("zebra-bass").parts == (found.word("zebra"), found.word("bass"))
    assert found.word("zebra-bass").target_count == 1
    assert [part.word for part in found.word("洗衣机").parts] == ["洗衣", "衣机"]
    assert {change.gained for change in found.changed_words} == {True, False}


def test_target_only_words_vote_for_their_class(adapter, corpus):
    learned = adapter.explain().target_only_words[:10]
    assert len(learned) == 10
    for change in learned:
        assert change.before == change.source_count == 0 < change.after
        labels = [
            label
            for text, label in zip(corpus.target, corpus.target_labels, strict=True)
            if change.word in terms(text)
        ]
        assert len(labels) == change.target_count
        assert labels.count(change.label) > len(labels) / 2


def test_distances(adapter):
    found = adapter.explain()
    assert found.distances.before == pytest.approx(
        mmd(found.rotation.source, found.rotation.target)
    )
    assert 0 < found.distances.after < found.distances.plain


def test_the_closest_source_comes_first(corpus):
    near, near_labels = zip(*reviews("headphones", 300)[200:], strict=True)
    fitted = TextAdapter(random_state=0).fit(
        [*corpus.source, *near, "Only one"],
        [*corpus.source_labels, *near_labels, "positive"],
        corpus.target,
        source_names=["hotels"] * 200 + ["more headphones"] * 100 + ["single"],
    )
    by_source = fitted.explain().distances.by_source
    assert list(by_source) == ["more headphones", "hotels"]
    assert abs(by_source["more headphones"]) < by_source["hotels"] / 10


@pytest.mark.parametrize(
    ("where", "slips", "message"),
    [
        ("source", ["postive"] * 2, r"'postive' \(2 rows\) may be a misspelling of 'positive'"),
        (
            "source",
            ["Positive "] * 30,
            r"'Positive ' \(30 rows\) may be a misspelling of 'positive'",
        ),
        ("target", ["pos"] * 30, r"called 'pos' \(30 rows, first seen in target_labels\[0\]\)"),
        ("target", ["-1"], "no class is called '-1'"),
    ],
)
def test_a_slip_is_no_class_unless_declared(corpus, where, slips, message):
    labels = {"source": corpus.source_labels.copy(), "target": corpus.target_labels[:40]}
    labels[where][: len(slips)] = slips
    data = corpus.source, labels["source"], corpus.target[:40]
    with pytest.raises(ValueError, match=f"{message}.*added_classes"):
        TextAdapter().fit(*data, target_labels=labels["target"])
    fitted = TextAdapter().fit(*data, target_labels=labels["target"], added_classes=slips[:1])
    assert set(fitted.classes_) == {"negative", "positive", slips[0]}


def test_numbers_as_target_labels():
    texts = ["good", "bad"] * 3
    known = pd.Series([1, 0, *[None] * 4])  # The gaps make them floats.
    fitted = TextAdapter().fit(texts, [1, 0] * 3, texts, target_labels=known)
    assert repr(fitted.classes_.tolist()) == "[0, 1]"
    with pytest.raises(ValueError, match="no class is called '-1'"):
        fitted.fit(texts, [1, 0] * 3, texts, target_labels=[1, -1] * 3)
    with pytest.raises(ValueError, match="all strings or all numbers"):
        fitted.fit(texts, [1, 0] * 3, texts, target_labels=["1", "0"] * 3)


def test_the_order_of_the_texts_makes_no_difference(corpus):
    known = [*corpus.target_labels[:30], *[None] * (len(corpus.target) - 30)]
    first, second = (
        TextAdapter(random_state=0).fit(
            corpus.source[::step],
            corpus.source_labels[::step],
            corpus.target[::step],
            target_labels=known[::step],
        )
        for step in (1, -1)
    )
    assert np.allclose(first.predict_proba(corpus.target), second.predict_proba(corpus.target))


def test_a_file_pasted_five_times_is_no_more_evidence(adapter, corpus):
    texts, labels = corpus.target[:20], corpus.target_labels[:20]
    once, pasted = (adapter.compare(texts * times, labels * times) for times in (1, 5))
    assert (pasted.n_labelled, pasted.adapted) == (100, once.adapted)
    assert pasted.verdict == once.verdict == "too few labels to tell"
    assert pasted.interval == pytest.approx(once.interval)
    assert pasted.balanced_interval == pytest.approx(once.balanced_interval)
    assert pasted.adapted_score.interval == pytest.approx(once.adapted_score.interval)


def test_labelled_copies_do_not_narrow_the_cross_validated_interval(corpus):
    texts, labels = corpus.target[:40] * 3, corpus.target_labels[:40] * 3
    taught = TextAdapter(method="words", random_state=0)
    taught.fit(corpus.source, corpus.source_labels, texts, target_labels=labels)
    found = taught.explain().comparison.adapted_score
    expected = binomtest(round(40 * found.accuracy), 40).proportion_ci(method="wilson")
    assert found.interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize("n_labels", [0, 40])
def test_a_placeholder_that_fills_the_target_does_not_undo_the_gain(adapter, corpus, n_labels):
    target = corpus.target + ["It arrived broken"] * 2000
    labels = corpus.target_labels[:n_labels] + [None] * (len(target) - n_labels)
    flooded = TextAdapter(random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # The labels are a fair sample of the distinct texts.
        flooded.fit(corpus.source, corpus.source_labels, target, target_labels=labels)
    texts, truth = corpus.target[n_labels:], corpus.target_labels[n_labels:]
    ours, clean = (np.mean(model.predict(texts) == truth) for model in (flooded, adapter))
    assert ours > clean - 0.02


def test_a_sample_of_rows_with_many_copies_is_still_a_sample(corpus):
    target, truth = corpus.target + corpus.target[:1] * 400, corpus.target_labels
    labels = [None if row % 6 else truth[row * (row < 200)] for row in range(600)]
    taught = TextAdapter(method="words", random_state=0)
    taught.fit(corpus.source, corpus.source_labels, target, target_labels=labels)
    assert taught.explain().balance_from == "labels"


def test_keeping_the_unadapted_model_is_a_warning(corpus):
    with pytest.warns(UserWarning, match="at least 10 target documents.*not adapted") as caught:
        TextAdapter().fit(corpus.source, corpus.source_labels, corpus.target[:3])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("seed", range(10))
def test_the_luck_of_the_clusters_does_not_undo_the_gain(corpus, seed):
    """Self-training scores 0.95 here, and clusters alone under 0.8 with three of these seeds."""
    fitted = TextAdapter(method="words", random_state=seed)
    fitted.fit(corpus.source, corpus.source_labels, corpus.target)
    assert np.mean(fitted.predict(corpus.target) == corpus.target_labels) > 0.87
