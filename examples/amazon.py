"""Adapt from book reviews to electronics reviews with the paper's method, and plot its cost.

The reviews are downloaded once, unless --data names a folder that has them. Without them, this
runs on scikit-learn's digits, half of which are smeared to make a second domain.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.datasets import load_digits
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from stiefel_da import AdaptationProblem, StiefelProjection
from stiefel_da.datasets import MissingDataError, load_amazon


def reviews(folder):
    books, book_labels = load_amazon("books", folder)
    electronics, electronics_labels = load_amazon("electronics", folder)
    X = TfidfVectorizer(min_df=0.004, stop_words="english").fit_transform(books + electronics)
    domains = np.repeat([0, -1], [len(books), len(electronics)])
    return X, np.concatenate([book_labels, electronics_labels]), domains


def digits():
    images, labels = load_digits(return_X_y=True)
    domains = -(np.arange(len(images)) % 2)
    images[domains < 0] = uniform_filter1d(images[domains < 0], size=3)
    return normalize(images), labels, domains


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, help="a folder with the reviews")
parser.add_argument("--out", type=Path, default=Path("results"), help="where cost.png goes")
arguments = parser.parse_args()

try:
    (X, y, domains), size = reviews(arguments.data), 100
    print(f"Books to electronics: {X.shape[0]:,} reviews, {X.shape[1]:,} words.\n")
except MissingDataError as error:
    (X, y, domains), size = digits(), 20
    print(f"{error}\n\nNo reviews are at hand, so this runs on scikit-learn's digits.\n")

source, target = domains >= 0, domains < 0
cost = AdaptationProblem(X[source], X[target], size).cost


def report(name, components=None):
    features = X if components is None else X @ components.T
    accuracy = SVC().fit(features[source], y[source]).score(features[target], y[target])
    value = "" if components is None else f"{cost(components.T):.5f}"
    print(f"{name:<24}{accuracy:>16.1%}{value:>12}")


print(f"{'':<24}{'target accuracy':>16}{'cost':>12}")
report("no adaptation")
report("LSA", TruncatedSVD(size, random_state=0).fit(X).components_)
figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for ax, init, start in zip(axes, ("svd", "random"), ("SVD start", "random start"), strict=True):
    for retraction, name, line in (("cayley", "Cayley", "-"), ("qr", "QR", "--")):
        projection = StiefelProjection(size, retraction=retraction, init=init, random_state=0)
        projection.fit(X, sample_domain=domains)
        report(f"{name}, {start}", projection.components_)
        projection.history_.plot(ax, label=name, linestyle=line)
    ax.set(title=start, ylabel="cost on a fixed sample")
    ax.ticklabel_format(useOffset=False)
    ax.legend()

arguments.out.mkdir(parents=True, exist_ok=True)
figure.savefig(arguments.out / "cost.png", dpi=120)
print(f"\nThe cost is plotted in {arguments.out / 'cost.png'}.")
