"""Judge the flipped words by the target's true labels, and look for planted ones."""

from pathlib import Path

import numpy as np
from tasks import TASKS, reviews, take

from stiefel_da import Flip, TextAdapter
from stiefel_da._words.tokens import terms
from stiefel_da.datasets import Domain

#: The test was designed on these, and on the planted words.
TUNED_ON = (
    *("issues_source to issues_target", "issues_target to issues_source"),
    *("github_comments to stackoverflow", "stackoverflow to github_comments"),
    *("zh_tablet to zh_hotel", "zh_clothes to zh_books", "zh_books to zh_clothes"),
    *("dvd to airline", "four classes", "comp_vs_sci"),
)
HELD_OUT = (
    *("comp_vs_rec", "comp_vs_talk", "rec_vs_sci", "four classes, reversed"),
    *("zh_fruit to zh_hotel", "zh_fruit to zh_books", "zh_books to zh_fruit"),
    *("airline to electronics", "kitchen to books", "dvd to electronics"),
)
PLANTED = (
    ("books", "electronics", "zorp quix blee"),
    ("kitchen", "dvd", "zorp quix blee"),
    ("dvd", "kitchen", "zorp quix blee"),
    ("zh_tablet", "zh_hotel", "麒麟 鸳鸯 琵琶"),
)


def found(source: Domain, target: Domain, n_labels: int = 0, seed: int = 0) -> list[Flip]:
    is_known = np.random.default_rng(seed).permutation(len(target.labels)) < n_labels
    known = np.where(is_known, target.labels, None)
    adapter = TextAdapter(random_state=seed).fit(*source, target.data, target_labels=known)
    return adapter.explain().flipped_words


def n_wrong(listed: list[Flip], target: Domain) -> int:
    """A right flip's documents have more of the new class than usual, and less of the old."""
    documents, wrong = [set(terms(text)) for text in target.data], 0
    for flip in listed:
        theirs = target.labels[[flip.word in document for document in documents]]
        new, old = (
            np.mean(theirs == lean.label) - np.mean(target.labels == lean.label)
            for lean in (flip.target, flip.source)
        )
        wrong += not new > 0 > old
    return wrong


def flips(data: Path) -> None:
    print("\nWrong, of those listed: with no labels, and over the draws of 100")
    for name in *TUNED_ON, *HELD_OUT:
        source, target = TASKS[name](data)
        draws = range(5 if name.startswith("issues") else 1)
        lists = found(source, target), [f for s in draws for f in found(source, target, 100, s)]
        print(
            f"  {name}:", *(f"{n_wrong(each, target)} of {len(each)}" for each in lists), flush=True
        )

    def planted(name: str, label: str, words: str) -> Domain:
        texts, labels = reviews(name, data)
        chosen = (rng.random((len(texts), 3)) < 0.08) & (labels == label)[:, None]
        added = (np.array(words.split())[row] for row in chosen)
        return Domain([" ".join([a, *b]) for a, b in zip(texts, added, strict=True)], labels)

    print("Three words in 8% of the source's negative reviews, and of the target's positive ones")
    rng = np.random.default_rng(1)
    for first, second, words in PLANTED:
        listed = found(planted(first, "negative", words), planted(second, "positive", words))
        print(f"  {first} to {second}: {[flip.word for flip in listed]}", flush=True)

    print("Two halves of one domain")
    for name in "books", "kitchen", "zh_hotel", "zh_clothes":
        halves = (take(reviews(name, data), range(start, 2000, 2)) for start in (0, 1))
        print(f"  {name}: {[flip.word for flip in found(*halves)]}")
