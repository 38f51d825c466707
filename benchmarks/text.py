"""Check the command line's accuracy and time, and the rotation of words.

    python benchmarks/text.py DATA [--only command|rotation|planted]

DATA is a folder that `stiefel_da.datasets.load_amazon` reads.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from stiefel_da import StiefelClassifier, TextAdapter, word_rotation
from stiefel_da.datasets import load_amazon


def stiefel_da(*arguments: object) -> float:
    """Run the command as a user would, and return its seconds."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "stiefel_da", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def adapt(data: Path, source: str, target: str, out: Path, seed: int = 0) -> float:
    """Adapt between two Amazon domains, from files in which the target has no labels."""
    out.mkdir()
    tables = {
        "source.csv": [("text", "label"), *zip(*load_amazon(source, data), strict=True)],
        "target.csv": [("text",), *((text,) for text in load_amazon(target, data).data)],
    }
    for name, rows in tables.items():
        with open(out / name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    files = out / "source.csv", "--target", out / "target.csv"
    return stiefel_da("adapt", *files, "--out", out, "--seed", seed)


def command(data: Path, scratch: Path) -> None:
    print("task                  command  StiefelClassifier  seconds  x unadapted  predict agrees")
    for source, target in ("electronics", "kitchen"), ("books", "dvd"):
        out = scratch / source
        seconds = adapt(data, source, target, out)
        stiefel_da("predict", out / "model.npz", out / "target.csv", "--out", out / "again.csv")
        same = (out / "again.csv").read_bytes() == (out / "predictions.csv").read_bytes()
        with open(out / "predictions.csv", newline="", encoding="utf-8-sig") as file:
            predicted = [row["prediction"] for row in csv.DictReader(file)]

        (texts, labels), (target_texts, truth) = (load_amazon(d, data) for d in (source, target))
        start = time.perf_counter()
        vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=3, ngram_range=(1, 2))
        rows = vectorizer.fit_transform(texts + target_texts)
        LogisticRegression(C=10).fit(rows[: len(texts)], labels).predict(rows[len(texts) :])
        unadapted_seconds = time.perf_counter() - start
        domains = np.repeat([0, -1], [len(texts), len(truth)])
        padded = np.resize(labels, len(domains))
        peer = StiefelClassifier(random_state=0).fit(rows, padded, sample_domain=domains)
        print(
            f"{source + ' to ' + target:22} {100 * np.mean(predicted == truth):6.1f} "
            f"{100 * peer.score(rows[len(texts) :], truth):18.1f} {seconds:8.1f} "
            f"{seconds / unadapted_seconds:12.1f}  {same}"
        )


def top(rotation: Any, count: int) -> set[str]:
    return {rotation.words[column] for column in np.argsort(-rotation.angles)[:count]}


def rotation(data: Path, scratch: Path) -> None:
    tops = []
    for seed in 0, 1:
        adapt(data, "books", "electronics", scratch / f"seed{seed}", seed)
        found = TextAdapter.load(scratch / f"seed{seed}" / "model.npz").explain()
        ranked = found.most_rotated(len(found.words))
        tops.append({word.word for word in ranked[:50]})
    print(
        f"books to electronics: {len(ranked)} words, median {ranked[len(ranked) // 2].angle:.1f}°"
    )
    for word in map(found.word, ["interesting", "professional", "author", "display"]):
        print(f"  {word}, rank {ranked.index(word) + 1}")
    print(f"  {found.distances}")
    print(f"  of the 50 most rotated words, two seeds share {len(tops[0] & tops[1])}")

    rng = np.random.default_rng(0)
    domains = [load_amazon(domain, data).data for domain in ("books", "electronics")]
    for _ in range(3):
        samples = ([text for text in texts if rng.random() < 0.9] for texts in domains)
        other = word_rotation(*samples)
        angles = dict(zip(other.words, other.angles.round(1).tolist(), strict=True))
        four = [angles[word] for word in ("interesting", "professional", "author", "display")]
        print(f"  a random 90% of the reviews shares {len(tops[0] & top(other, 50))}; {four}")


def planted(*_: Path) -> None:
    """Both domains mix 20 topics over 600 words. Five more words are commoner in the target."""
    words = np.array([f"w{number}" for number in range(600)])
    plants = np.array([f"planted{number}" for number in range(5)])

    def domain(rng: np.random.Generator, topics: np.ndarray, rate: float) -> list[str]:
        mixtures = rng.dirichlet(np.full(len(topics), 0.2), 500) @ topics
        return [
            " ".join([*rng.choice(words, 50, p=mixture), *plants[rng.random(5) < rate]])
            for mixture in mixtures
        ]

    print("planted in 3% of the source, and in this much of the target: found in the top five")
    for rate in 0.1, 0.2, 0.4, 0.8:
        hits = 0
        for rng in map(np.random.default_rng, range(10)):
            topics = rng.dirichlet(np.full(len(words), 0.3), 20)
            found = word_rotation(domain(rng, topics, 0.03), domain(rng, topics, rate))
            hits += len(top(found, 5) & set(plants))
        print(f"  {rate:.0%}: {hits} of 50")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (command, rotation, planted)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments.data, Path(folder))
