"""The cost with classes, against its formula written out with one MMD for each term."""

import itertools

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from scipy import linalg, sparse

from pymanopt_stochastic import AdaptiveSGD, solve
from stiefel_da import AdaptationProblem

rng = np.random.default_rng(0)
SOURCE, TARGET = rng.standard_normal((9, 6)) / 2, rng.standard_normal((8, 6)) / 2 + 0.3
POINT = np.linalg.qr(rng.standard_normal((6, 3)))[0]
SOURCE_LABELS = list("aabbbbccc")
WEIGHT, SIGMA = 0.7, 0.9
TARGET_LABELS = {
    "every class": list("cabcabaa"),
    "a class that the target lacks": list("abababbb"),
    "a class that the source lacks": list("aabbzzzz"),
    "some unknown": ["a", None, "a", None, "c", "c", None, None],
    "a class of one document": list("aaaabbbc"),
    "none": None,
}


def problem(target_labels, form=np.asarray):
    labels = {"source_labels": SOURCE_LABELS, "target_labels": target_labels}
    return AdaptationProblem(
        form(SOURCE), TARGET, 3, variance_weight=WEIGHT, bandwidth=SIGMA, **labels
    )


def dense_cost(point, target_labels):
    """A distribution is a list of (weight, group), and a group is (domain, class)."""
    labels = [SOURCE_LABELS, target_labels or [None] * len(TARGET)]
    rows = [SOURCE @ point, TARGET @ point]
    members = {
        (domain, label): [i for i, own in enumerate(labels[domain]) if own == label]
        for domain in (0, 1)
        for label in set(labels[domain])
    }
    share = {group: len(members[group]) / len(labels[group[0]]) for group in members}

    def mean_kernel(g, h):
        pairs = list(itertools.product(members[g], members[h]))
        pairs = [(i, j) for i, j in pairs if g != h or i != j] or pairs
        first, second = np.transpose(pairs)
        squares = anp.sum((rows[g[0]][first] - rows[h[0]][second]) ** 2, axis=1)
        return anp.mean(anp.exp(-squares / (2 * SIGMA**2)))

    def mmd(first, second):
        signed = first + [(-weight, group) for weight, group in second]
        return sum(v * w * mean_kernel(g, h) for v, g in signed for w, h in signed)

    cost = -2 * WEIGHT * sum(anp.mean(anp.sum(each**2, axis=1)) for each in rows)
    for label in set(labels[1]):
        if label is None:
            whole_source = [(share[group], group) for group in members if group[0] == 0]
            cost += share[1, None] * mmd([(1, (1, None))], whole_source)
        elif label in SOURCE_LABELS:
            cost += share[1, label] * mmd([(1, (1, label))], [(1, (0, label))])

    classes = {}
    for label in {label for _, label in members} - {None}:
        own = [group for group in members if group[1] == label]
        classes[label] = sum(map(share.get, own)), [(1 / len(own), group) for group in own]
    total = sum(size for size, _ in classes.values())
    everyone = [(size / total * w, group) for size, own in classes.values() for w, group in own]
    return cost - sum(size / total * mmd(own, everyone) for size, own in classes.values())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("labels", TARGET_LABELS.values(), ids=TARGET_LABELS)
def test_the_cost_is_the_formula_and_the_gradient_is_autograds(labels, form):
    ours = problem(labels, form)
    assert ours.cost(POINT) == pytest.approx(dense_cost(POINT, labels), abs=1e-12)
    expected = autograd.grad(dense_cost)(POINT, labels)
    assert np.allclose(ours.euclidean_gradient(POINT), expected, 0, 1e-12)


def test_the_mean_over_all_samples_is_the_all_pairs_cost_and_gradient():
    source, target = SOURCE[:5], TARGET[:5]
    labels = {"source_labels": list("aabbb"), "target_labels": list("aaabb")}
    ours = AdaptationProblem(source, target, 3, variance_weight=WEIGHT, bandwidth=SIGMA, **labels)
    groups = source[:2], source[2:], target[:3], target[3:]
    samples = list(itertools.product(*(itertools.permutations(rows, 2) for rows in groups)))
    batch = np.swapaxes(samples, 0, 1).reshape(-1, 6)
    assert ours.batch_cost(POINT, batch) == pytest.approx(ours.cost(POINT), abs=1e-12)
    assert np.allclose(ours.batch_gradient(POINT, batch), ours.riemannian_gradient(POINT), 0, 1e-12)


def test_samples_are_drawn_by_class():
    """All documents of a class in a domain are alike here, so only such a draw is without noise."""
    source_labels, target_labels = rng.integers(3, size=(2, 60))
    source, target = SOURCE[source_labels], TARGET[target_labels]
    ours = AdaptationProblem(
        source, target, 3, source_labels=source_labels, target_labels=target_labels
    )
    ends = [
        AdaptiveSGD(batch_size=size, max_iterations=10, seed=size, verbosity=0, step_size=0.05)
        .run(ours, initial_point=POINT)
        .point
        for size in (1, 7)
    ]
    assert ours.cost(ends[0]) < ours.cost(POINT) - 0.01
    assert np.allclose(*ends, atol=1e-6)


def test_sparse_rows_take_the_sparse_step_to_the_same_point(monkeypatch):
    wide = [sparse.csr_array(np.pad(rows, ((0, 0), (0, 5000)))) for rows in (SOURCE, TARGET)]
    labels = {"source_labels": SOURCE_LABELS, "target_labels": TARGET_LABELS["every class"]}
    start = np.pad(POINT, ((0, 5000), (0, 0)))
    optimizer = AdaptiveSGD(batch_size=2, max_iterations=10, seed=0, verbosity=0, step_size=0.05)
    dense = optimizer.run(AdaptationProblem(SOURCE, TARGET, 3, **labels), initial_point=POINT)
    ours = AdaptationProblem(*wide, 3, **labels)
    monkeypatch.setattr(ours.manifold, "projection", lambda *_: pytest.fail("a dense step"))
    assert np.allclose(optimizer.run(ours, initial_point=start).point[:6], dense.point, atol=1e-6)


def test_with_a_wide_kernel_the_minimum_is_an_eigenspace():
    labels = np.repeat([0, 1], 30), np.repeat([0, 1], [15, 45])
    offsets = rng.standard_normal((2, 2, 6))
    rows = [rng.standard_normal((60, 6)) + offsets[d, labels[d]] for d in (0, 1)]
    groups = [rows[d][labels[d] == c] for d in (0, 1) for c in (0, 1)]
    means = np.array([group.mean(axis=0) for group in groups])

    def squared(contrast):
        """The outer product of a contrast of the means, less its sampling error."""
        gap = np.array(contrast) @ means
        errors = (w**2 * np.cov(g.T) / len(g) for w, g in zip(contrast, groups, strict=True))
        return np.outer(gap, gap) - sum(errors)

    mismatch = 0.25 * squared([1, 0, -1, 0]) + 0.75 * squared([0, 1, 0, -1])
    separation = 0.375 * 0.625 * squared([0.5, -0.5, 0.5, -0.5])
    moment = sum(each.T @ each for each in rows) / 120
    expected = np.linalg.eigh(30 * (mismatch - separation) - moment)[1][:, :2]

    ours = AdaptationProblem(
        *rows, 2, bandwidth=300.0, source_labels=labels[0], target_labels=labels[1]
    )
    point = solve(ours, tolerance=1e-5, seed=0, verbosity=0).point
    assert linalg.subspace_angles(point, expected).max() < 1e-3


def test_the_units_of_the_documents_do_not_matter():
    labels = {"source_labels": SOURCE_LABELS, "target_labels": TARGET_LABELS["every class"]}
    costs = [AdaptationProblem(s * SOURCE, s * TARGET, 3, **labels).cost(POINT) for s in (1, 1e4)]
    assert costs[0] == pytest.approx(costs[1])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"target_labels": list("abababab")}, "need source_labels"),
        ({"source_labels": list("ab")}, "each of the 9 source documents"),
        ({"source_labels": SOURCE_LABELS, "target_labels": [0]}, "each of the 8 target documents"),
        ({"source_labels": ["a"] * 9}, "only one class"),
        ({"source_labels": [None, *SOURCE_LABELS[1:]]}, "missing label"),
        ({"source_labels": SOURCE_LABELS, "target_labels": [0, 1] * 4}, "mix strings and numbers"),
    ],
)
def test_bad_labels_are_named(labels, cause):
    with pytest.raises(ValueError, match=cause):
        AdaptationProblem(SOURCE, TARGET, 2, **labels)
