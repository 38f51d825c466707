"""Figures 4 and 5: what the projection does to single words, from books to electronics."""

from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.metrics.pairwise import cosine_distances

from stiefel_da import plot_word_map, plot_word_pair, word_rotation

from .study import Study
from .tables import write_table

_PAIRS = (("professional", "interesting"), ("display", "author"))
_POSITIVE = (
    "amazing awesome beautiful best excellent fantastic good great helpful interesting nice"
    " perfect solid useful wonderful"
)
_NEGATIVE = "awful bad boring disappointing horrible poor terrible useless worst"


def figure_4(study: Study) -> None:
    """Two pairs of words before and after the projection, and their angles."""
    rotation = _rotation(study)
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, pair in zip(figure.subplots(1, 2), _PAIRS, strict=True):
        plot_word_pair(rotation, *pair, ax=axes)
    figure.savefig(study.out / "figure_4.png", dpi=100)

    angles = dict(zip(rotation.words, rotation.angles, strict=True))
    rows = [
        [word, f"{angles[word]:.1f}", f"{np.mean(rotation.angles < angles[word]):.0%}"]
        for pair in _PAIRS
        for word in pair
    ]
    write_table(study.out / "figure_4", ["word", "degrees", "words that turn less"], rows)


def figure_5(study: Study) -> None:
    """A map of positive adjectives, and their distances beside those of other words."""
    rotation = _rotation(study)
    column = {word: index for index, word in enumerate(rotation.words)}
    positive, negative = (
        [word for word in words.split() if word in column] for words in (_POSITIVE, _NEGATIVE)
    )
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    plot_word_map(rotation, positive, ax=figure.subplots())
    figure.savefig(study.out / "figure_5.png", dpi=100)

    # t-SNE does not keep distances, so measure them where the map takes them from.
    documents = sparse.vstack([rotation.source, rotation.target], "csr")
    distances = [cosine_distances(documents.T)] + [
        cosine_distances(basis @ (documents @ basis).T)
        for basis in (rotation.projection, rotation.plain_projection)
    ]
    groups = {
        "perfect and useful": [("perfect", "useful")],
        "two positive adjectives": combinations(positive, 2),
        "a positive and a negative one": product(positive, negative),
        "any two words": combinations(rotation.words, 2),
    }
    rows = []
    for title, pairs in groups.items():
        first, second = np.transpose([(column[a], column[b]) for a, b in pairs])
        rows.append([title, *(f"{matrix[first, second].mean():.2f}" for matrix in distances)])
    header = ["mean cosine distance", "before", "after", "after, without the MMD term"]
    write_table(study.out / "figure_5", header, rows)


def _rotation(study: Study) -> Any:
    domains = ("books", "electronics")
    return word_rotation(*(study.exams.corpus.reviews(domain).data for domain in domains))
