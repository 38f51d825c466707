import numpy as np
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency

from stiefel_da import TextAdapter
from stiefel_da._core.linear import Linear
from stiefel_da._explain.evidence import Domain, Reader

FILLERS = [f"filler{number}" for number in range(300)]


def domain(seed, classes, planted=(), size=900, lengths=None):
    """Noisy documents of some classes. Each planted (word, class) is in 8% of that class."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, size).tolist()

    def document(label):
        moods = [label if rng.random() < 0.6 else rng.choice(classes) for _ in range(5)]
        words = [f"{mood}{rng.integers(20)}" for mood in moods]
        words += list(rng.choice(FILLERS, rng.geometric(1 / lengths[label]) if lengths else 10))
        words += [word for word, home in planted if home == label and rng.random() < 0.08]
        return " ".join(rng.permutation(words))

    return [document(label) for label in labels], labels


def flips(source, target, **options):
    return TextAdapter(random_state=0).fit(*source, target[0], **options).explain().flipped_words


def test_planted_words_are_found_with_their_evidence():
    moods = ["good", "bad"]
    source = domain(0, moods, [("zorp", "good"), ("quix", "good"), ("blee", "bad"), ("so", "bad")])
    target = domain(1, moods, [("zorp", "bad"), ("quix", "bad"), ("blee", "good"), ("so", "bad")])
    found = {flip.word: flip for flip in flips(source, target)}
    assert set(found) == {"zorp", "quix", "blee"}
    for lean, label, (texts, labels) in (
        (found["blee"].source, "bad", source),
        (found["blee"].target, "good", target),
    ):
        assert lean.label == label
        assert lean.count == sum("blee" in text for text in texts)
        assert lean.share > 0.8
        assert lean.usual_share == pytest.approx(labels.count(label) / len(labels), abs=0.05)
        assert "blee" in lean.quote
        assert [y for x, y in zip(texts, labels, strict=True) if lean.quote.strip("…") in x] == [
            label
        ]


def test_a_flip_names_its_two_classes_among_several():
    classes = ["red", "green", "blue"]
    source, target = domain(2, classes, [("zorp", "red")]), domain(3, classes, [("zorp", "blue")])
    [flip] = flips(source, target)
    assert (flip.word, flip.source.label, flip.target.label) == ("zorp", "red", "blue")


def test_a_chinese_word_is_listed_once_and_whole():
    moods = ["good", "bad"]
    found = flips(domain(4, moods, [("便宜", "good")]), domain(5, moods, [("便宜", "bad")]))
    assert [flip.word for flip in found] == ["便宜"]


def test_two_halves_of_one_domain_give_none():
    assert flips(domain(6, ["good", "bad"]), domain(7, ["good", "bad"])) == []


def test_a_change_in_which_class_writes_more_is_no_flip():
    moods = ["good", "bad"]
    source = domain(8, moods, lengths={"good": 70, "bad": 10})
    target = domain(9, moods, lengths={"good": 10, "bad": 70})
    assert flips(source, target, target_labels=target[1]) == []


def test_a_word_that_alone_decides_its_documents_is_no_flip():
    """Without its vote, the rest of such a document reads as the other class in both domains."""
    texts = ["my card is blocked", "my pin is blocked", "my card was lost", "forgot the code"] * 100
    labels = ["card", "pin"] * 200
    assert flips((texts, labels), (texts, labels)) == []


def test_a_template_that_the_model_misreads_counts_as_one_document():
    """Its words go with "good" in the source, and with no class in the target."""
    moods, template = ["good", "bad"], "zorp bad1 bad2 bad3 bad4 bad5 bad6"
    source, (texts, labels) = domain(10, moods, [("zorp", "good")]), domain(11, moods)
    texts = [f"{template} {text}" if row % 5 == 0 else text for row, text in enumerate(texts)]
    assert flips(source, (texts, labels)) == []


def test_among_documents_of_one_length_a_lean_is_the_root_of_chi_squared():
    labels, holds = np.repeat([0, 1, 0, 1], [9, 2, 31, 58]), np.arange(100) < 11
    rows, model = sparse.csr_array(np.eye(2)[1 - holds]), Linear(np.eye(2), np.zeros(2))
    reader = Reader(Domain([""] * 100, rows, labels, model), np.zeros(100, int), [model])
    pearson = chi2_contingency([[9, 2], [31, 58]], correction=False).statistic
    z = np.sqrt(pearson * 99 / 100)
    np.testing.assert_allclose(reader.leans([0], reader.known), [[z, -z]])
