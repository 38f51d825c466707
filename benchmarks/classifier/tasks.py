"""The tasks, each as a function that loads it. None of `HELD_OUT` was used to choose a default."""

import csv
import tarfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from stiefel_da import datasets
from stiefel_da.datasets import Domain, Task

Loader = Callable[[Path], Task]
#: Tasks by name, in groups by kind.
Tasks = dict[str, dict[str, Loader]]


@cache
def reviews(name: str, data: Path) -> Domain:
    if name in datasets.AMAZON_DOMAINS:
        return datasets.load_amazon(name, data)
    with open(data / "shifts" / f"{name}.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return Domain([row["text"] for row in rows], np.array([row["label"] for row in rows]))


@cache
def all_posts(data: Path) -> Domain:
    """Every newsgroup's posts, shuffled and without headers."""
    with tarfile.open(next(data.rglob("20news-bydate.tar.gz"))) as archive:
        files = {m.name: archive.extractfile(m).read() for m in archive if m.isfile()}
    names = np.random.RandomState(0).permutation(sorted(files))
    texts = [files[name].decode("latin-1").partition("\n\n")[2] for name in names]
    return Domain(texts, np.array([Path(name).parent.name for name in names]))


def take(domain: Domain, rows: np.ndarray | range) -> Domain:
    return Domain([domain.data[row] for row in rows], domain.labels[rows])


def posts(text: str, data: Path) -> Domain:
    """Posts labelled by top category, from a list such as `sci.med:250 rec.sport:500`."""
    every, rows = all_posts(data), []
    for prefix, size in (entry.split(":") for entry in text.split()):
        rows += np.flatnonzero(np.char.startswith(every.labels, prefix))[: int(size)].tolist()
    texts, groups = take(every, np.sort(rows))
    return Domain(texts, np.char.partition(groups, ".")[:, 0])


def domain(text: str, data: Path) -> Domain:
    """Reviews by name, followed by any of `90%positive`, `titles`, `first200` or `last900`."""
    name, *changes = text.split()
    found = reviews(name, data)
    for change in changes:
        if change == "titles":
            found = Domain([text.partition("\n")[0] for text in found.data], found.labels)
        elif "%" in change:
            percent, label = change.split("%")
            is_common = found.labels == label
            allowed = round(is_common.sum() * (100 / int(percent) - 1))
            rows = np.flatnonzero(is_common | (np.cumsum(~is_common) <= allowed))
            found = take(found, np.random.RandomState(0).permutation(rows))
        else:
            rows, size = np.arange(len(found.labels)), int(change.strip("firstla"))
            found = take(found, rows[:size] if change.startswith("first") else rows[-size:])
    return found


def between(*names: str) -> dict[str, Loader]:
    """Tasks of reviews, each named "SOURCE to TARGET"."""

    def load(name: str, data: Path) -> Task:
        return Task(*(domain(side, data) for side in name.split(" to ")))

    return {name: partial(load, name) for name in names}


def groups(source: str, target: str) -> Loader:
    return lambda data: Task(posts(source, data), posts(target, data))


def intents(first: int, count: int, present: int) -> Loader:
    """Some of Banking77's classes, of which the target has only the first few."""

    def load(data: Path) -> Task:
        source, target = reviews("banking_train", data), reviews("banking_test", data)
        names = np.unique(source.labels)[first : first + count]
        return Task(
            take(source, np.flatnonzero(np.isin(source.labels, names))),
            take(target, np.flatnonzero(np.isin(target.labels, names[:present]))),
        )

    return load


def newsgroups(*names: str) -> dict[str, Loader]:
    return {name: partial(datasets.load_newsgroups, name) for name in names}


def reuters(*names: str) -> dict[str, Loader]:
    return {f"Reuters {name}": partial(datasets.load_reuters, name) for name in names}


def images(*pairs: tuple[str, str]) -> dict[str, Loader]:
    def load(pair: tuple[str, str], data: Path) -> Task:
        return Task(*(datasets.load_office_caltech(name, data) for name in pair))

    return {f"images, {' to '.join(pair)}": partial(load, pair) for pair in pairs}


FOUR = "comp.graphics:250 comp.windows:250 rec.autos:250 rec.sport.baseball:250 sci.crypt:250 "
FOUR += "sci.med:250 talk.politics.guns:250 talk.religion:250"
OTHER_FOUR = "comp.sys:500 rec.motorcycles:250 rec.sport.hockey:250 sci.electronics:250 "
OTHER_FOUR += "sci.space:250 talk.politics.m:500"

TUNING: Tasks = {
    "Six shifts": between(
        "zh_tablet to zh_hotel",
        "zh_clothes to zh_books",
        "zh_books to zh_clothes",
        "kitchen to airline 93%positive",
        "kitchen to books 90%positive",
    )
    | {
        "four classes, 79% comp": groups(
            FOUR,
            "comp.sys:1580 rec.motorcycles:70 rec.sport.hockey:70 sci.electronics:70 sci.space:70 "
            "talk.politics.m:140",
        )
    },
    "Amazon": between(
        "books to electronics",
        "books to kitchen",
        "dvd to books",
        "electronics to dvd",
        "electronics to kitchen",
        "kitchen to dvd",
    ),
    "Newsgroups": newsgroups("comp_vs_sci", "rec_vs_talk", "sci_vs_talk"),
    "Other reviews": between(
        "zh_hotel to zh_tablet",
        "zh_books to zh_hotel",
        "zh_clothes to zh_tablet 90%negative",
        "dvd to airline",
        "books to electronics 85%negative",
        "electronics to kitchen 90%negative",
        "books 85%positive to kitchen",
        "electronics titles to kitchen titles 92%positive",
        "books to electronics titles",
        "dvd titles to books",
        "books first200 to kitchen",
        "electronics to dvd first100",
        "kitchen first1000 to kitchen last1000",
    ),
    "Other topics": {
        "four classes": groups(FOUR, OTHER_FOUR),
        "four classes, two absent": groups(FOUR, "comp.sys:700 rec.sport.hockey:700"),
        "rec or talk, 90% rec": groups(
            "rec.autos:600 talk.politics.guns:600", "rec.sport:1350 talk.religion:150"
        ),
        "comp or sci, all sci": groups("comp.sys:600 sci.med:600", "sci.space:600 sci.crypt:600"),
        "rec or talk, cars between": groups(
            "rec.sport.baseball:600 talk.politics.guns:600",
            "rec.autos:400 rec.sport.hockey:400 talk.politics.mideast:400",
        ),
        "10 intents": intents(0, 10, 10),
        "77 intents": intents(0, 77, 77),
        "20 intents, 15 absent": intents(10, 20, 5),
    },
    "Software": between("github_comments to stackoverflow", "issues_target to issues_source"),
    "Features": reuters("org_vs_people") | images(("amazon", "caltech"), ("dslr", "webcam")),
}

HELD_OUT: Tasks = {
    "Amazon": between(
        "books to dvd",
        "dvd to electronics",
        "dvd to kitchen",
        "electronics to books",
        "kitchen to books",
        "kitchen to electronics",
    ),
    "Newsgroups": newsgroups("comp_vs_rec", "comp_vs_talk", "rec_vs_sci"),
    "Other reviews": between(
        "zh_fruit to zh_hotel",
        "zh_fruit to zh_books",
        "zh_books to zh_fruit",
        "zh_hotel to zh_fruit 85%positive",
        "zh_tablet to zh_fruit 92%negative",
        "airline to electronics",
        "airline to dvd 80%positive",
        "airline 90%positive to kitchen",
        "electronics to airline 85%negative",
        "dvd titles to electronics titles",
        "airline to kitchen titles",
        "zh_fruit first200 to zh_clothes",
        "zh_fruit first1000 to zh_fruit last1000",
    ),
    "Other topics": {
        "four classes, reversed": groups(OTHER_FOUR, FOUR),
        "four classes, 76% talk": groups(
            OTHER_FOUR,
            "talk.politics.guns:650 talk.religion:500 comp.graphics:120 rec.autos:120 sci.med:120",
        ),
        "three classes, one absent": groups(
            "comp.os:500 rec.motorcycles:500 sci.space:500", "rec.sport:800 sci.med:500"
        ),
        "comp or talk, 92% talk": groups(
            "comp.windows:600 talk.religion:600", "talk.politics:1380 comp.sys.mac:120"
        ),
        "rec or sci, all rec": groups("rec.sport:600 sci.space:600", "rec.autos:600 rec.mot:600"),
        "15 intents": intents(30, 15, 15),
        "30 intents, 20 absent": intents(45, 30, 10),
    },
    "Software": between("stackoverflow to github_comments", "issues_source to issues_target"),
    "Features": reuters("org_vs_place", "people_vs_place")
    | images(("caltech", "dslr"), ("webcam", "amazon")),
}

HALVES = {"tuning": TUNING, "held-out": HELD_OUT}
TASKS = {
    name: load for half in HALVES.values() for kind in half.values() for name, load in kind.items()
}
