"""Score the word model with a good teacher, a poor one and none, and time its predictions.

    python benchmarks/teacher.py DATA [--vectors FILE] [--only accuracy|poor|labelled|speed]

DATA is a folder that `stiefel_da.datasets.load_amazon` reads. FILE is an npz with e5-small-v2's
vectors, one array a domain, in the order of the reviews; without it they are computed.
"""

import argparse
import csv
import itertools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from stiefel_da import TextAdapter
from stiefel_da._text.teacher.encoder import make_encoder
from stiefel_da.datasets import AMAZON_DOMAINS, Domain, load_amazon

GOOD, POOR = "intfloat/e5-small-v2", "sentence-transformers/all-MiniLM-L6-v2"
FITTED = 1600  # of a target's 2,000 reviews; the rest are held out


def tasks(data: Path) -> Iterator[tuple[str, Domain, Domain, Domain]]:
    """Each task's name, its source, and its target's fitted and held-out parts."""
    for source, target in itertools.permutations(AMAZON_DOMAINS, 2):
        texts, labels = load_amazon(target, data)
        fitted = Domain(texts[:FITTED], labels[:FITTED])
        held_out = Domain(texts[FITTED:], labels[FITTED:])
        yield f"{source} to {target}", load_amazon(source, data), fitted, held_out


def fit(source: Domain, target: Domain, teacher: Any) -> TextAdapter:
    return TextAdapter(teacher=teacher, random_state=0).fit(*source, target.data)


def score(model: TextAdapter, domain: Domain) -> float:
    return 100 * np.mean(model.predict(domain.data) == domain.labels)


def load_e5() -> Callable[[list[str]], np.ndarray]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(GOOD)
    model.max_seq_length = 256
    return lambda texts: model.encode(texts, prompt="query: ")


def stored_e5(data: Path, file: Path | None) -> Callable[[list[str]], np.ndarray]:
    """e5 as a function that looks up vectors made beforehand."""
    reviews = {domain: load_amazon(domain, data).data for domain in AMAZON_DOMAINS}
    arrays = (
        np.load(file) if file else dict(zip(reviews, map(load_e5(), reviews.values()), strict=True))
    )
    known = {
        text: vector
        for domain, texts in reviews.items()
        for text, vector in zip(texts, arrays[domain].astype(float), strict=True)
    }
    return lambda texts: np.array([known[text] for text in texts])


def table(columns: list[str], rows: Iterator[tuple[str, list[float]]]) -> None:
    def show(name: str, values: list[float]) -> None:
        print(f"{name:24}", *(f"{value:14.1f}" for value in values), flush=True)

    print(" " * 24, *(f"{column:>14}" for column in columns))
    seen = []
    for name, values in rows:
        show(name, values)
        seen.append(values)
    show("mean", np.mean(seen, axis=0).tolist())


def accuracy(data: Path, vectors: Path | None) -> None:
    e5 = stored_e5(data, vectors)

    def rows() -> Iterator[tuple[str, list[float]]]:
        for name, source, fitted, held_out in tasks(data):
            alone, taught = fit(source, fitted, None), fit(source, fitted, e5)
            teacher = LogisticRegression(C=10).fit(e5(source.data), source.labels)
            values = []
            for part in held_out, fitted:
                own = 100 * teacher.score(e5(part.data), part.labels)
                values += [score(alone, part), score(taught, part), own]
            assert taught.teaching_ is not None
            yield name, [*values, 100 * (taught.teaching_.agreement or np.nan)]

    models = "words", "taught", "e5"
    table(
        [f"{part} {model}" for part in ("new", "fitted") for model in models] + ["agreement"],
        rows(),
    )


def poor(data: Path, _: Path | None) -> None:
    """Held-out accuracy, to set beside the column "new words", and the teachers' own trials."""
    rng = np.random.default_rng(0)
    teachers = (lambda texts: rng.normal(size=(len(texts), 384))), POOR

    def rows() -> Iterator[tuple[str, list[float]]]:
        for name, source, fitted, held_out in tasks(data):
            values = []
            for teacher in teachers:
                model = fit(source, fitted, teacher)
                assert (trial := model.teaching_) is not None
                values += [score(model, held_out), 100 * trial.teacher_accuracy, trial.used]
            yield name, [*values, 100 * trial.word_accuracy]

    columns = [
        f"{name} {kind}" for name in ("random", "MiniLM") for kind in ("new", "trial", "used")
    ]
    table([*columns, "words trial"], rows())


def labelled(data: Path, vectors: Path | None) -> None:
    """Macro-F1 on the other rows, over three draws of 100 labels."""

    def shift(name: str) -> Domain:
        with open(data / "shifts" / f"{name}.csv", encoding="utf-8", newline="") as file:
            texts, labels = zip(
                *((r["text"], r["label"]) for r in csv.DictReader(file)), strict=True
            )
        return Domain(list(texts), np.array(labels))

    def draw(source: Domain, target: Domain, teacher: Any, seed: int) -> list[float]:
        is_known = np.random.default_rng(seed).permutation(len(target.labels)) < 100
        known, encode = np.where(is_known, target.labels, None), make_encoder(teacher)
        models = [
            TextAdapter(teacher=t, random_state=seed).fit(*source, target.data, target_labels=known)
            for t in (None, teacher)
        ]
        rows = np.vstack([encode(source.data), encode(target.data)[is_known]])
        peer = LogisticRegression(C=10).fit(rows, [*source.labels, *known[is_known]])
        guesses = *(m.predict(target.data) for m in models), peer.predict(encode(target.data))
        truth = target.labels[~is_known]
        return [100 * f1_score(truth, guess[~is_known], average="macro") for guess in guesses]

    reviews = load_amazon("books", data), load_amazon("electronics", data)
    cases = {
        "books to electronics": (*reviews, stored_e5(data, vectors)),
        "GitHub to Stack Overflow": (shift("github_comments"), shift("stackoverflow"), POOR),
        "tickets": (shift("issues_source"), shift("issues_target"), POOR),
    }
    rows = ((n, np.mean([draw(*c, s) for s in range(3)], 0).tolist()) for n, c in cases.items())
    table(["words", "taught", "teacher"], rows)


def speed(data: Path, vectors: Path | None) -> None:
    """From raw text to a class, on 200 held-out reviews, with both models loaded and warm."""
    source, target = load_amazon("electronics", data), load_amazon("kitchen", data)
    stored, e5 = stored_e5(data, vectors), load_e5()
    taught = fit(source, Domain(target.data[:FITTED], target.labels[:FITTED]), stored)
    teacher = LogisticRegression(C=10).fit(stored(source.data), source.labels)
    texts = target.data[-200:]

    def milliseconds(predict: Callable[[list[str]], object]) -> float:
        predict(source.data[:8])
        start = time.process_time()
        predict(texts)
        return 1000 * (time.process_time() - start) / len(texts)

    ours, theirs = milliseconds(taught.predict), milliseconds(lambda t: teacher.predict(e5(t)))
    print(f"CPU ms a review: taught {ours:.3f}, e5 {theirs:.1f}; {theirs / ours:.0f} times faster")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, poor, labelled, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--vectors", type=Path)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data, arguments.vectors)
