"""Check the command's time and memory, the labelling loop, and whether the rotation recurs.

    python benchmarks/text.py DATA [--only time|loop|rotation|memory|refusal]

DATA has `amazon/{books,dvd,electronics,kitchen}.csv` and `shifts/zh_{tablet,hotel,clothes}.csv`,
each with the columns `text` and `label`. The part `memory` needs Linux.
"""

import argparse
import csv
import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from stiefel_da import Explanation, TextAdapter, word_rotation

PLAIN_SCRIPT = """
import csv, sys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

source, target = (list(csv.reader(open(p, newline="", encoding="utf-8")))[1:] for p in sys.argv[1:])
words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
rows = words.fit_transform(row[0] for row in source)
model = LogisticRegression(C=10).fit(rows, [row[1] for row in source])
print(*model.predict(words.transform(row[0] for row in target)), sep="\\n")
"""

# A child's ru_maxrss would start from this process's own.
PEAK_SCRIPT = """
import re, sys
from stiefel_da._cli import main

assert main(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""

Reviews = list[tuple[str, str]]


def read(path: Path, label: str = "label") -> Reviews:
    with open(path, newline="", encoding="utf-8-sig") as file:
        return [(row["text"], row[label]) for row in csv.DictReader(file)]


def write(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Path:
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def python(*arguments: object) -> tuple[float, str]:
    """Run a process, and return its seconds from start to exit and what it printed."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, check=True, capture_output=True, encoding="utf-8")
    return time.perf_counter() - start, done.stdout


def adapt(source: Path, target: Path, out: Path, *options: object) -> float:
    arguments = "adapt", source, "--target", target, "--out", out, *options
    return python("-m", "stiefel_da", *arguments)[0]


def unlabelled(reviews: Reviews, scratch: Path) -> Path:
    return write(scratch / "target.csv", ["text"], ([text] for text, _ in reviews))


def timing(data: Path, scratch: Path) -> None:
    print("task, then the median seconds and the accuracy of adapt and of the plain script")
    for names in ("books", "electronics"), ("electronics", "kitchen"):
        source, reviews = data / f"amazon/{names[0]}.csv", read(data / f"amazon/{names[1]}.csv")
        target, truth = unlabelled(reviews, scratch), np.array(reviews)[:, 1]
        ours, theirs = [], []
        for _ in range(3):
            ours.append(adapt(source, target, scratch))
            seconds, printed = python("-c", PLAIN_SCRIPT, source, target)
            theirs.append(seconds)
        predicted = [label for _, label in read(scratch / "predictions.csv", "prediction")]
        print(
            f"  {' to '.join(names)}: {np.median(ours):.1f} s {np.mean(truth == predicted):.1%}, "
            f"{np.median(theirs):.1f} s {np.mean(truth == printed.split()):.1%}, "
            f"ratio {np.median(ours) / np.median(theirs):.2f}"
        )


def loop(data: Path, scratch: Path) -> None:
    """Each seed asks for other rows. The score is on the rows that were not asked for."""
    source, reviews = data / "shifts/zh_tablet.csv", read(data / "shifts/zh_hotel.csv")
    target, labels = unlabelled(reviews, scratch), [label for _, label in reviews]
    truth = {text.strip(): label for text, label in reviews}

    def scores(out: Path, asked: set[str]) -> str:
        rows = zip(read(out / "predictions.csv", "prediction"), labels, strict=True)
        right, found = np.transpose([(y, p) for (text, p), y in rows if text not in asked])
        return f"{np.mean(right == found):.1%} ({balanced_accuracy_score(right, found):.1%})"

    print("zh_tablet to zh_hotel: accuracy (balanced) with no labels, with 100, and its own score")
    for seed in range(3):
        out = scratch / str(seed)
        adapt(source, target, out, "--seed", seed)
        asked = {text: truth[text.strip()] for text, _ in read(out / "to-label.csv")}
        before = scores(out, set(asked))
        sheet = write(out / "to-label.csv", ["text", "label"], asked.items())
        adapt(source, target, out, "--seed", seed, "--labels", sheet)
        found = TextAdapter.load(out / "model.npz").explain()
        assert found.comparison is not None
        own = found.comparison.adapted_score
        print(
            f"  seed {seed}: {before}, {scores(out, set(asked))}, {own.accuracy:.0%} "
            f"({own.interval[0]:.0%} to {own.interval[1]:.0%})"
        )


def explain(source: Reviews, target: Reviews) -> Explanation:
    texts, labels = zip(*source, strict=True)
    return TextAdapter(random_state=0).fit(texts, labels, [text for text, _ in target]).explain()


def rotation(data: Path, _: Path) -> None:
    rng = np.random.default_rng(0)

    def sample(reviews: Reviews) -> Reviews:
        return [review for review in reviews if rng.random() < 0.9]

    def top(source: Reviews, target: Reviews) -> list[str]:
        return [word.word for word in explain(source, target).most_rotated(50)]

    def papers_top(*domains: Reviews) -> list[str]:
        found = word_rotation(*([text for text, _ in domain] for domain in domains))
        return [found.words[column] for column in np.argsort(-found.angles)[:50]]

    def shared(first: list[str], second: list[str], count: int) -> str:
        first, second = first[:count], second[:count]
        return f"{len(set(first) & set(second))} of {max(len(first), len(second))}"

    print("words that two samples both list, of their first 15 and their first 50")
    for names in (
        ("amazon/books", "amazon/electronics"),
        ("amazon/dvd", "amazon/kitchen"),
        ("shifts/zh_clothes", "shifts/zh_hotel"),
    ):
        source, target = (read(data / f"{name}.csv") for name in names)
        samples = [(sample(source), sample(target)) for _ in range(2)]
        lists = {
            "two 90% samples": [top(*pair) for pair in samples],
            "two disjoint halves": [top(source[i::2], target[i::2]) for i in range(2)],
        }
        if names[0] == "amazon/books":
            lists["the paper's angle, two 90% samples"] = [papers_top(*pair) for pair in samples]
        like = len(explain(source[::2], source[1::2]).most_rotated())
        print(f"  two halves of {names[0]} list {like} words")
        print(f"  {' to '.join(names)}: {', '.join(lists['two 90% samples'][0][:8])}")
        for title, (first, second) in lists.items():
            print(f"    {title}: {shared(first, second, 15)}, {shared(first, second, 50)}")


def memory(data: Path, scratch: Path) -> None:
    target = data / "amazon/kitchen.csv"
    adapt(data / "amazon/electronics.csv", target, scratch)
    print("predict: the file's rows and size, and the process's peak memory")
    for name in "predictions.csv", "predictions.parquet":
        for copies in 5, 50:
            rows = read(target) * copies
            file = write(scratch / "many.csv", ["text", "label"], rows)
            arguments = "predict", scratch / "model.npz", file, "--out", scratch / name
            peak = int(python("-c", PEAK_SCRIPT, *arguments)[1].split()[-1]) * 1024
            size = file.stat().st_size
            print(f"  to {name}: {len(rows):,}, {size / 1e6:.0f} MB, {peak / 1e6:.0f} MB")


def refusal(data: Path, scratch: Path) -> None:
    print("the seconds that adapt takes to refuse one document of 900 million characters")
    text = "a long review " * (900_000_000 // 14)
    for name, content in (
        ("a.csv", f"id,text\n1,{text}\n".encode()),
        ("a.jsonl", json.dumps({"text": text}).encode()),
        ("a.csv.gz", gzip.compress(f"id,text\n1,{text}\n".encode(), 1)),
        ("folder/a.txt", text.encode()),
    ):
        (file := scratch / name).parent.mkdir(exist_ok=True)
        file.write_bytes(content)
        start = time.perf_counter()
        try:
            adapt(data / "amazon/books.csv", scratch / Path(name).parts[0], scratch / "out")
        except subprocess.CalledProcessError as error:
            print(f"  {name}: {time.perf_counter() - start:.1f}, {error.stderr.strip()}")
        file.unlink()


if __name__ == "__main__":
    parts = {"time": timing, "loop": loop, "rotation": rotation}
    parts |= {"memory": memory, "refusal": refusal}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments.data, Path(folder))
