import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import parametrize_with_checks

from stiefel_da import AdaptationProblem, StiefelClassifier
from stiefel_da._classifier import topics
from stiefel_da._classifier.learner import Candidate, Learner
from stiefel_da._classifier.training_set import standardize
from stiefel_da._classifier.unadapted import fit_unadapted
from stiefel_da._core.intervals import could_be_random
from stiefel_da._core.linear import Linear

BLOCK = 30


def reviews(rng, labels, domain, n_classes):
    """Word counts with a few shared cues, more cues of the domain's own, and strong topics."""
    rates = np.full((len(labels), 3 * n_classes + 8, BLOCK), 0.0)
    rows = np.arange(len(labels))
    own = (1 + domain) * n_classes
    rates[:, :n_classes] = 0.06
    rates[rows, labels] = 0.13
    rates[:, own : own + n_classes] = 0.03
    rates[rows, own + labels] = 0.13
    rates[rows, 3 * n_classes + 4 * domain + rng.integers(4, size=len(labels))] = 0.6
    return rng.poisson(rates).reshape(len(labels), -1)


def posts(rng, labels, domain, n_classes):
    """Word counts in which each class is two topics that the other domain lacks."""
    rates = np.full((len(labels), 5 * n_classes, BLOCK), 0.01)
    rows = np.arange(len(labels))
    rates[:, :n_classes] = 0.06
    rates[rows, labels] = 0.16
    rates[rows, (1 + 2 * domain) * n_classes + 2 * labels + rng.integers(2, size=len(labels))] = 0.4
    return rng.poisson(rates).reshape(len(labels), -1)


class Task:
    def __init__(self, kind=reviews, prior=(0.5, 0.5), n_source=400, n_target=800, shift=1):
        rng, n_classes = np.random.default_rng(0), len(prior)
        self.known = np.arange(n_source) % n_classes
        self.truth = rng.choice(n_classes, n_target, p=prior)
        counts = [kind(rng, self.known, 0, n_classes), kind(rng, self.truth, shift, n_classes)]
        self.X = normalize(sparse.csr_array(np.vstack(counts), dtype=float))
        self.source, self.target = self.X[:n_source], self.X[n_source:]
        self.y = np.concatenate([self.known, np.full(n_target, -1)])
        self.domains = np.repeat([1, -2], [n_source, n_target])

    def fit(self, X=None, y=None, target_proba=None, sample_weight=None, **settings):
        return StiefelClassifier(**{"random_state": 0, **settings}).fit(
            self.X if X is None else X,
            self.y if y is None else y,
            sample_domain=self.domains,
            sample_weight=sample_weight,
            target_proba=target_proba,
        )

    def fit_labelled(self, n_labels, **settings):
        """With the labels of the target's first rows."""
        y = self.y.copy()
        y[len(self.known) :][:n_labels] = self.truth[:n_labels]
        return self.fit(y=y, use_target_labels=True, **settings)

    def gain(self, model):
        plain = LogisticRegression(C=10).fit(self.source, self.known)
        ours, theirs = (m.predict(self.target) for m in (model, plain))
        return balanced_accuracy_score(self.truth, ours) - balanced_accuracy_score(
            self.truth, theirs
        )


@pytest.fixture(scope="module")
def task():
    return Task()


@pytest.fixture(scope="module")
def model(task):
    return task.fit()


@pytest.fixture(scope="module")
def small():
    return Task(n_source=200, n_target=100)


@pytest.fixture(scope="module")
def skewed():
    return Task(prior=(0.9, 0.1))


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request):
    task = Task(prior=np.full(request.param, 1 / request.param))
    return task, task.fit()


class TestLearning:
    def test_it_learns_the_targets_own_words(self, fitted):
        task, model = fitted
        assert (model.strategy_, model.guard_messages_) == ("self-training", [])
        assert task.gain(model) > 0.08

    @pytest.mark.parametrize("prior", [(0.5, 0.5), (0.85, 0.15), (0.3, 0.3, 0.4)])
    def test_topics_are_labelled_whole(self, prior):
        task = Task(posts, prior)
        model = task.fit(n_components=0)
        assert model.strategy_ == "topics"
        assert balanced_accuracy_score(task.truth, model.predict(task.target)) > 0.97
        assert model.target_prior_ == pytest.approx(np.bincount(task.truth) / 800, abs=0.02)

    @pytest.mark.parametrize("share", [0.15, 0.85])
    def test_a_given_balance_pays(self, share):
        task = Task(prior=(1 - share, share))
        model, misled = (task.fit(target_prior=[1 - s, s]) for s in (share, 0.5))
        assert misled.target_prior_.tolist() == [0.5, 0.5]
        assert model.score(task.target, task.truth) > misled.score(task.target, task.truth) + 0.1

    def test_a_target_from_the_sources_domain_is_not_harmed(self):
        task = Task(shift=0)
        assert task.gain(task.fit()) > -0.015

    @pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
    def test_dense_features_with_negative_values_in_any_unit(self, unit):
        rng = np.random.default_rng(0)
        labels = np.arange(600) % 2
        X = rng.normal(size=(600, 5))
        X[:, :2] += 3.5 * labels[:, None] - 2
        X[300:, 0] += 2.5
        domains = np.repeat([0, -1], 300)
        model = StiefelClassifier(target_prior=[0.5, 0.5], random_state=0)
        model.fit(unit * X, labels, sample_domain=domains)
        unadapted = np.mean(model.predict_unadapted(unit * X[300:]) == labels[300:])
        assert model.score(unit * X[300:], labels[300:]) > max(0.96, unadapted + 0.03)

    def test_confidence_matches_accuracy(self, task, model):
        confidence = model.predict_proba(task.target).max(axis=1).mean()
        assert confidence == pytest.approx(model.score(task.target, task.truth), abs=0.06)

    def test_naive_bayes_scores_each_document_by_the_others(self):
        rng = np.random.default_rng(0)
        words, members = rng.poisson(0.5, (12, 9)) + 0.0, rng.dirichlet([1, 1, 1], 12)
        totals, expected = members.T @ words.sum(axis=1), []
        for row, document in enumerate(words):
            others = np.delete(members, row, 0).T @ np.delete(words, row, 0)
            logs = np.log(others * totals.mean() / totals[:, None] + topics.EM_SMOOTHING)
            expected.append(logs @ document / document.sum())
        found = topics.naive_bayes(sparse.csr_array(words), members)
        assert found == pytest.approx(topics.SHARPNESS * standardize(np.array(expected)), abs=1e-4)

    def test_topics_with_wide_sparse_indices(self):
        task = Task(posts)
        task.X.indices, task.X.indptr = task.X.indices.astype("i8"), task.X.indptr.astype("i8")
        assert task.fit(n_components=0).strategy_ == "topics"

    def test_the_solver_lowers_the_papers_cost_below_the_svds(self, task):
        model = task.fit(n_components=8)
        assert model.components_ @ model.components_.T == pytest.approx(np.eye(8), abs=1e-9)
        problem = AdaptationProblem(task.source, task.target, 8)
        balanced = sparse.vstack([task.source / 400**0.5, task.target / 800**0.5]).toarray()
        svd = np.linalg.svd(balanced, full_matrices=False)[2][:8]
        assert problem.cost(model.components_.T) < problem.cost(svd.T) - 1e-5

    @pytest.mark.parametrize("size", [8, 30])
    def test_topics_are_found_in_the_papers_subspace_and_the_svds(self, size):
        task = Task(posts)
        model = task.fit(n_components="auto" if size == 30 else size)
        assert model.components_.shape == (size, task.X.shape[1])
        assert model.strategy_ == "topics"
        assert model.score(task.target, task.truth) > 0.97

    def test_without_a_balance_the_shares_are_plain_regressions(self, skewed):
        model, plain = skewed.fit(), LogisticRegression(C=10).fit(skewed.source, skewed.known)
        ours, theirs = (m.predict(skewed.target).mean() for m in (model, plain))
        assert model.balance_from_ == "guess"
        assert ours == pytest.approx(theirs, abs=0.02)

    def test_probabilities_hold_the_whole_prior_and_balancing_finds_the_rare_class(self, skewed):
        posterior, balanced = (
            skewed.fit(target_prior=[0.9, 0.1], class_weight=weight)
            for weight in (None, "balanced")
        )
        assert posterior.predict_proba(skewed.target)[:, 1].mean() == pytest.approx(0.1, abs=0.005)
        shift = balanced.decision_function(skewed.target) - posterior.decision_function(
            skewed.target
        )
        assert shift == pytest.approx(np.log(9))
        rare = skewed.target[skewed.truth == 1]
        assert balanced.predict(rare).mean() > posterior.predict(rare).mean() > 0.4


class TestTargetLabels:
    def test_more_labels_are_better_up_to_all_of_them(self, skewed):
        rng = np.random.default_rng(1)
        labels = rng.choice(2, 3000, p=[0.9, 0.1])
        new = normalize(reviews(rng, labels, 1, 2))
        models = [skewed.fit_labelled(count) for count in (0, 100, 800)]
        assert [model.balance_from_ for model in models] == ["guess", "labels", "labels"]
        assert np.all(np.diff([log_loss(labels, m.predict_proba(new)) for m in models]) < 0)
        assert models[1].score(new, labels) > models[0].score(new, labels) + 0.1
        assert models[1].target_prior_ == pytest.approx([0.9, 0.1], abs=0.08)

    def test_its_own_score_is_that_of_the_other_rows(self, task):
        model = task.fit_labelled(300)
        low, high = model.cv_interval_
        assert low < model.score(task.target[300:], task.truth[300:]) < high < low + 0.1

    def test_only_the_positives_marked_give_no_interval_and_no_balance(self, task, model):
        y = task.y.copy()
        y[400:500] = np.where(task.truth[:100] == 1, 1, -1)
        marked = task.fit(y=y, use_target_labels=True)
        assert (marked.cv_interval_, marked.balance_from_) == (None, "guess")
        assert "no random sample" in marked.guard_messages_[0]
        rest = task.target[100:], task.truth[100:]
        assert marked.score(*rest) > model.score(*rest) - 0.02

    @pytest.mark.parametrize("order", ["as they come", "most doubtful first"])
    def test_a_few_correct_labels_of_one_class_do_no_harm(self, task, model, order):
        y, rows = task.y.copy(), np.flatnonzero(task.truth == 1)
        if order == "most doubtful first":
            rows = rows[np.argsort(model.decision_function(task.target)[rows])]
        y[400 + rows[:8]] = 1
        marked, rest = task.fit(y=y, use_target_labels=True), np.flatnonzero(y[400:] < 0)
        assert (marked.cv_interval_, marked.balance_from_) == (None, "guess")
        rest = task.target[rest], task.truth[rest]
        assert marked.score(*rest) > model.score(*rest) - 0.02

    def test_labels_picked_from_one_class_seldom_pass_for_random(self, task, model):
        rng, scores = np.random.default_rng(0), np.log(model.predict_proba(task.target))
        passed = 0
        for count in range(5, 105):
            labels = np.full(800, -1)
            labels[rng.choice(np.flatnonzero(task.truth == 1), count, replace=False)] = 1
            passed += could_be_random(scores, labels)
        assert passed <= 2

    def test_a_large_sample_of_one_class_sets_the_balance_and_says_so(self):
        task = Task(prior=(0, 1), n_target=300)
        model = task.fit_labelled(100)
        assert model.balance_from_ == "labels"
        assert "all of one class" in model.guard_messages_[0]
        assert model.score(task.target[100:], task.truth[100:]) > 0.97

    def test_random_labels_pass_for_random(self, task, model):
        rng, scores = np.random.default_rng(0), np.log(model.predict_proba(task.target))
        samples = (np.where(rng.random(800) < 0.1, task.truth, -1) for _ in range(200))
        assert sum(not could_be_random(scores, labels) for labels in samples) <= 1

    def test_they_side_with_regression_where_adapting_goes_wrong(self, task, monkeypatch):
        def noise(learner):
            weights = np.random.default_rng(0).normal(size=(2, task.X.shape[1]))
            model = Linear(10 * weights, np.zeros(2))
            return Candidate(model, learner.scores(model), "self-training")

        monkeypatch.setattr(Learner, "self_train", noise)
        plain = LogisticRegression(C=10).fit(task.X[:700], np.append(task.known, task.truth[:300]))
        rest = task.target[300:], task.truth[300:]
        assert task.fit_labelled(300).score(*rest) > plain.score(*rest) - 0.02

    def test_labels_that_can_only_be_memorised_score_as_chance(self, task):
        y = np.append(task.known, np.random.default_rng(0).integers(2, size=800))
        assert task.fit(y=y, use_target_labels=True).cv_score_ == pytest.approx(0.5, abs=0.05)

    def test_labels_that_favour_the_unadapted_model_keep_it(self, task, model):
        y = task.y.copy()
        y[400:500] = model.predict_unadapted(task.target[:100])
        kept = task.fit(y=y, use_target_labels=True)
        assert kept.fallback_ == "outscored"
        assert (kept.coef_ == model.unadapted_coef_).all()

    @pytest.mark.parametrize("taught", [False, True])
    def test_a_class_seen_only_among_them_is_a_class(self, taught):
        task = Task(posts, prior=(0.4, 0.4, 0.2))
        task.y[:400] = np.minimum(task.known, 1)
        model = task.fit_labelled(
            100,
            sample_weight=np.append(task.known < 2, np.ones(800)),
            target_proba=np.eye(2)[task.truth % 2] if taught else None,
        )
        assert model.classes_.tolist() == [0, 1, 2]
        assert balanced_accuracy_score(task.truth[100:], model.predict(task.target[100:])) > 0.9

    def test_they_correct_a_biased_teacher(self, lesson):
        task, logits, unseen, labels = lesson
        models = (task.fit_labelled(n, target_proba=softmax(logits + [3, 0], 1)) for n in (0, 100))
        without, taught = (model.score(unseen, labels) for model in models)
        assert taught > without + 0.03

    @pytest.mark.parametrize("gap", [None, np.nan])
    def test_every_mark_of_a_missing_label_gives_one_model(self, small, gap):
        y = [*small.known, *small.truth[:30], *[gap] * 70]
        model = small.fit(y=y, use_target_labels=True)
        assert (model.coef_ == small.fit_labelled(30).coef_).all()
        assert model.classes_.dtype.kind == "i"

    def test_minus_one_is_a_label_where_the_source_has_it(self, small):
        y = 2 * np.append(small.known, small.truth) - 1
        assert len(small.fit(y=y, use_target_labels=True).held_out_.labels) == 100


class TestWeights:
    def test_labels_of_little_weight_teach_little(self, task):
        y, is_spoilt = task.y.copy(), np.arange(1200) < 240
        y[is_spoilt] = 1 - y[is_spoilt]
        weighted = task.fit(y=y, sample_weight=np.where(is_spoilt, 1e-3, 1))
        assert weighted.score(task.target, task.truth) > 0.75
        assert task.fit(y=y).score(task.target, task.truth) < 0.6

    def test_a_row_of_no_weight_is_left_out(self, small):
        model = small.fit(sample_weight=np.arange(300) >= 50)
        other = StiefelClassifier(random_state=0)
        other.fit(small.X[50:], small.y[50:], sample_domain=small.domains[50:])
        assert model.coef_ == pytest.approx(other.coef_)


class TestLinearity:
    def test_coefficients_give_the_predictions(self, fitted):
        task, model = fitted
        scores = task.target.toarray() @ model.coef_.T + model.intercept_
        assert model.decision_function(task.target) == pytest.approx(scores.squeeze())
        if scores.shape[1] == 1:
            scores = np.hstack([0 * scores, scores])
        assert model.predict_proba(task.target) == pytest.approx(softmax(scores, axis=1))
        assert (model.predict(task.target) == scores.argmax(axis=1)).all()

    def test_contributions_sum_to_the_score(self, fitted):
        task, model = fitted
        scores = model.decision_function(task.target)
        if scores.ndim == 1:
            default, first = scores - model.intercept_, model.intercept_ - scores
        else:
            default = scores.max(axis=1) - model.intercept_[scores.argmax(axis=1)]
            first = scores[:, 0] - model.intercept_[0]
        parts = model.contributions(task.target)
        assert parts.sum(axis=1) == pytest.approx(default)
        assert (parts.indices == task.target.indices).all()
        assert model.contributions(task.target.toarray(), 0).sum(axis=1) == pytest.approx(first)
        with pytest.raises(ValueError, match="one of the classes"):
            model.contributions(task.target, "other")

    def test_the_unadapted_model_is_logistic_regression(self, fitted):
        task, model = fitted
        plain = LogisticRegression(C=10).fit(task.source, task.known)
        assert model.unadapted_coef_ == pytest.approx(plain.coef_)
        assert model.unadapted_intercept_ == pytest.approx(plain.intercept_)
        assert (model.predict_unadapted(task.target) == plain.predict(task.target)).all()

    @pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
    def test_it_converges_on_features_in_very_different_units(self, convert):
        rng, y = np.random.default_rng(0), np.arange(300) % 4
        X = (3 + rng.normal(size=(4, 12))[y] + rng.normal(size=(300, 12))) * np.logspace(0, 5, 12)
        standard = X / X.std(axis=0)
        best = LogisticRegression(C=10, solver="newton-cholesky", tol=1e-8).fit(standard, y)
        found = fit_unadapted(convert(X), y, 4).probabilities(X)
        assert found == pytest.approx(best.predict_proba(standard), abs=0.03)


class TestInputs:
    @pytest.mark.parametrize("placeholder", [0, 1, 7, np.nan, None, "?"])
    def test_target_labels_are_never_read(self, small, placeholder):
        expected, model = small.fit(), small.fit(y=small.known.tolist() + [placeholder] * 100)
        assert expected.strategy_ != "none"
        assert (model.coef_ == expected.coef_).all()
        assert model.intercept_ == expected.intercept_
        assert model.classes_.dtype == expected.classes_.dtype

    @pytest.mark.parametrize("names", [("bad", "good"), (-1, 1), (False, True)])
    def test_labels_of_any_kind(self, small, names):
        model = small.fit(y=pd.Series(np.array(names)[small.y]))
        expected = np.array(names)[small.fit().predict(small.target)]
        assert (model.predict(small.target) == expected).all()

    @pytest.mark.parametrize(
        "convert", [sparse.csc_matrix, sparse.coo_array, lambda X: X.toarray().astype(np.float32)]
    )
    def test_formats_agree(self, small, convert):
        scores = [small.fit(X).decision_function(small.target) for X in (small.X, convert(small.X))]
        assert scores[0] == pytest.approx(scores[1], abs=0.1)

    def test_several_sources_in_any_order_and_nothing_changed(self, task):
        order = np.random.default_rng(0).permutation(1200)
        domains = np.where(task.domains < 0, -1, np.arange(1200) % 3)[order]
        X, y = task.X[order], task.y[order]
        before = pickle.dumps((X.data, X.indices, y, domains))
        model = StiefelClassifier(random_state=0).fit(X, y, sample_domain=domains)
        assert pickle.dumps((X.data, X.indices, y, domains)) == before
        assert task.gain(model) > 0.08

    @pytest.mark.parametrize("kind", [reviews, posts])
    def test_the_order_of_the_rows_makes_no_difference(self, kind):
        task, rng = Task(kind, n_source=100, n_target=120), np.random.default_rng(0)
        y = np.concatenate([task.known, task.truth[:20], [-1] * 100])
        proba = softmax(2 * np.eye(2)[task.truth] + rng.normal(size=(120, 2)), axis=1)
        first, second = (
            task.fit(task.X[rows], y[rows], proba[rows[100:] - 100], use_target_labels=True)
            for rows in (np.arange(220), np.r_[99:-1:-1, 219:99:-1])
        )
        assert (first.coef_ == second.coef_).all()
        assert first.held_out_.labels.tolist() == task.truth[:20].tolist()
        assert (first.held_out_.adapted == second.held_out_.adapted[::-1]).all()

    def test_sparse_input_is_never_made_dense(self, monkeypatch):
        task = Task(posts, n_target=200)

        def checked(matrix, *arguments, original=sparse.csr_array.toarray, **options):
            assert matrix.shape[1] != task.X.shape[1] or matrix.shape[0] == matrix.shape[1]
            return original(matrix, *arguments, **options)

        monkeypatch.setattr(sparse.csr_array, "toarray", checked)
        task.fit().contributions(task.target)

    def test_a_prior_by_name(self, small):
        y = np.array(["b", "a"])[small.y]
        for prior in ({"b": 0.7, "a": 0.3}, pd.Series({"b": 0.7, "a": 0.3})):
            assert small.fit(y=y, target_prior=prior).target_prior_ == pytest.approx([0.3, 0.7])

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"y": ["only"] * 200 + ["other"] * 100}, "one class, 'only'"),
            ({"y": [0, np.nan, 1] * 100}, "67 source row.* missing label.* row 1"),
            ({"y": ["a", "b", None] * 100}, "missing label"),
            ({"y": ["a", "b", " "] * 100}, "missing label"),
            ({"y": pd.array(["a", "b", pd.NA] * 100, dtype="string")}, "missing label"),
            ({"y": ["a", 1] * 150}, "mix strings and numbers"),
            ({"y": [0, 1] * 100}, "200 entries and X has 300"),
            ({"target_prior": [0.2, 0.3, 0.5]}, "each of the 2 classes"),
            ({"target_prior": {0: 0.5, 2: 0.5}}, r"names \[0, 2\]"),
            ({"target_prior": [85, 15]}, "sum to 1"),
            ({"target_prior": [1.5, -0.5]}, "0 or more"),
            ({"target_prior": "even"}, "must hold numbers"),
            ({"target_proba": np.full((300, 2), 0.5)}, r"shape \(100, 2\)"),
            ({"target_proba": np.full((100, 2), np.nan)}, "no NaN, but row 0"),
            ({"class_weight": {2: 1}}, "class_weight must be"),
            ({"sample_weight": [1, -1] * 150}, "0 or more"),
            ({"sample_weight": [0] * 200 + [1] * 100}, "zero on every source row"),
            ({"n_rounds": 0}, "n_rounds"),
            ({"n_components": 10**6}, "more than n_features"),
        ],
    )
    def test_bad_input_names_its_cause(self, small, change, message):
        with pytest.raises(ValueError, match=message):
            small.fit(**change)

    def test_a_refused_refit_leaves_the_model_whole(self, small):
        model = small.fit()
        before = model.predict(small.target)
        with pytest.raises(ValueError, match="one class"):
            model.fit(small.X[:, :5], 0 * small.y, sample_domain=small.domains)
        assert (model.predict(small.target) == before).all()

    def test_no_source_rows(self, small):
        with pytest.raises(ValueError, match="no source rows"):
            StiefelClassifier().fit(small.X, small.y, sample_domain=np.full(300, -1))

    @pytest.mark.parametrize("domains", [None, np.zeros(200)])
    def test_no_target_rows(self, small, domains):
        with pytest.warns(UserWarning, match="nothing to adapt to") as caught:
            model = StiefelClassifier(4).fit(small.source, small.known, sample_domain=domains)
        assert len(caught) == 1
        assert (model.coef_ == model.unadapted_coef_).all()

    @pytest.mark.parametrize("seed", range(20))
    def test_tiny_and_degenerate_data_fits(self, seed):
        rng = np.random.default_rng(seed)
        n_source, n_target = rng.choice([3, 12, 40]), rng.choice([1, 2, 11, 160])
        y = np.concatenate([[0, 1], rng.choice(3, n_source + n_target - 2, p=[0.5, 0.45, 0.05])])
        X = rng.poisson(rng.choice([0, 0.05, 1]), (len(y), rng.choice([1, 2, 40])))
        X[:, 0] += rng.integers(2) * 3 * y
        model = StiefelClassifier(random_state=seed).fit(
            sparse.csr_array(X) if seed % 2 else X,
            y,
            sample_domain=np.repeat([0, -1], [n_source, n_target]),
        )
        assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)
        assert model.target_prior_.sum() == pytest.approx(1)


class TestFewOrRepeatedRows:
    @pytest.mark.parametrize("label", [0, 1])
    @pytest.mark.parametrize("count", [1, 2, 4])
    def test_a_handful_of_labels_of_one_class_cost_little(self, task, model, count, label):
        y = task.y.copy()
        y[len(task.known) + np.flatnonzero(task.truth == label)[:count]] = label
        assert task.gain(task.fit(y=y, use_target_labels=True)) > task.gain(model) - 0.02

    def test_copies_of_a_document_do_not_confirm_each_others_guess(self, task, model):
        rows = np.r_[: len(task.y), len(task.known) : len(task.y)]
        twice = StiefelClassifier(random_state=0)
        twice.fit(task.X[rows], task.y[rows], sample_domain=task.domains[rows])
        assert task.gain(twice) > task.gain(model) - 0.02


class TestGuard:
    @pytest.mark.parametrize("seed", range(6))
    def test_shuffled_labels_do_not_come_back_through_the_target(self, small, seed):
        y = small.y.copy()
        np.random.default_rng(seed).shuffle(y[:200])
        with pytest.warns(UserWarning, match="no better than guessing"):
            small.fit(y=y, random_state=seed)

    def test_a_few_labels_do_not_silence_the_guard(self, small):
        y = small.y.copy()
        np.random.default_rng(0).shuffle(y[:200])
        y[200:203] = small.truth[:3]
        with pytest.warns(UserWarning, match="no better than guessing. So the model is logistic"):
            assert small.fit(y=y, use_target_labels=True).strategy_ == "labels"

    def test_the_labels_of_a_tiny_target_still_teach(self):
        X, y = np.eye(3)[[0, 1] * 10 + [2] * 4], ["a", "b"] * 10 + ["c"] * 3 + [None]
        with pytest.warns(UserWarning, match="regression on the labels of both"):
            model = StiefelClassifier(use_target_labels=True).fit(
                X, y, sample_domain=[0] * 20 + [-1] * 4
            )
        assert (model.predict(X[-1:])[0], model.strategy_) == ("c", "labels")
        assert (model.balance_from_, model.cv_score_) == ("guess", None)

    def test_measurements_in_raw_units_lose_nothing_to_the_unadapted_model(self):
        X, y = load_breast_cancer(return_X_y=True)
        model = StiefelClassifier(random_state=0).fit(X, y, sample_domain=-(np.arange(len(y)) % 2))
        assert model.strategy_ != "none"
        assert model.score(X[1::2], y[1::2]) >= np.mean(model.predict_unadapted(X[1::2]) == y[1::2])

    def assert_unadapted(self, model, reason):
        assert model.strategy_ == "none"
        assert model.fallback_ == reason
        assert "not adapted" in model.guard_messages_[-1]
        assert (model.coef_ == model.unadapted_coef_).all()

    def test_too_few_target_documents(self):
        with pytest.warns(UserWarning, match="at least 10 target.*not adapted") as caught:
            self.assert_unadapted(Task(n_target=5).fit(), "small target")
        assert [warning.filename for warning in caught] == [__file__]

    @pytest.mark.filterwarnings("error")
    def test_a_fit_that_adapts_is_silent(self, small):
        assert small.fit().fallback_ is None

    def test_source_labels_that_are_noise(self, small):
        y = np.random.default_rng(0).integers(2, size=300)
        self.assert_unadapted(small.fit(y=y), "unlearnable source")

    def test_no_shared_words(self, small):
        X = sparse.block_diag([small.source, small.target], format="csr")
        self.assert_unadapted(small.fit(X), "drifted")

    def test_a_class_that_the_target_lacks_gets_no_confident_prediction(self):
        task = Task(posts, prior=(0.5, 0.5, 0))
        assert np.mean(task.fit().predict_proba(task.target)[:, 2] > 0.9) < 0.01

    def test_classes_that_least_squares_masks_are_left_to_regression(self):
        rng, y = np.random.default_rng(0), np.arange(900) % 3
        X, domains = rng.normal(size=(900, 2)) + 4 * y[:, None], np.repeat([0, -1], 450)
        model = StiefelClassifier(random_state=0).fit(X, y, sample_domain=domains)
        self.assert_unadapted(model, "weaker model")
        X[450:] += 2
        model.set_params(use_target_labels=True)
        model.fit(X, np.where(np.arange(900) < 750, y, -1), sample_domain=domains)
        assert model.strategy_ == "labels"
        assert model.score(X[750:], y[750:]) > np.mean(model.predict_unadapted(X[750:]) == y[750:])

    def test_the_topics_of_one_class_are_not_taken_for_two(self):
        task = Task(posts, prior=(1, 0))
        model = task.fit()
        unadapted = np.mean(model.predict_unadapted(task.target) == 0)
        assert model.score(task.target, task.truth) > unadapted - 0.01

    def test_a_class_of_one_document_does_not_stop_the_rest_adapting(self, task):
        y = task.y.copy()
        y[0] = -5
        model = task.fit(y=y)
        assert model.strategy_ == "self-training"
        assert -5 not in model.predict(task.target)
        assert task.gain(model) > 0.08


@pytest.fixture(scope="module")
def lesson():
    """A source too small to teach much, and target documents that no fit sees."""
    rng = np.random.default_rng(1)
    task, labels = Task(n_source=10), rng.integers(2, size=1000)
    logits = 3 * np.eye(2)[task.truth] + rng.normal(size=(800, 2))
    return task, logits, normalize(reviews(rng, labels, 1, 2)), labels


class TestTeacher:
    @pytest.mark.parametrize("scale", [0.05, 1, 1000])
    def test_it_learns_and_is_calibrated_whatever_the_teachers_scale(self, lesson, scale):
        task, logits, unseen, labels = lesson
        model = task.fit(target_proba=softmax(scale * logits, axis=1))
        oracle = LogisticRegression(C=10).fit(task.target, task.truth)
        assert model.strategy_ == "teacher"
        assert model.score(unseen, labels) > oracle.score(unseen, labels) - 0.02
        ours, theirs = (log_loss(labels, m.predict_proba(unseen)) for m in (model, oracle))
        assert ours < theirs + 0.03

    def test_it_outweighs_a_source_that_disagrees(self, lesson):
        """The shared cues mean the opposite in the source, which is as large as the target."""
        _, _, unseen, labels = lesson
        task = Task(n_source=800)
        model = task.fit(y=1 - task.y, target_proba=np.eye(2)[task.truth])
        pooled = LogisticRegression(C=10).fit(task.X, np.append(1 - task.known, task.truth))
        assert model.score(unseen, labels) > pooled.score(unseen, labels) + 0.02

    def test_columns_that_name_the_classes_go_by_name(self, lesson):
        task, logits, _, _ = lesson
        proba = softmax(logits, axis=1)
        swapped = task.fit(target_proba=pd.DataFrame(proba[:, ::-1], columns=[1, 0]))
        assert swapped.coef_ == pytest.approx(task.fit(target_proba=proba).coef_)

    def test_a_given_prior_corrects_a_biased_teacher(self, lesson):
        task, logits, unseen, labels = lesson
        biased = softmax(logits + [3, 0], axis=1)
        model = task.fit(target_proba=biased, target_prior=[0.5, 0.5])
        trusting = task.fit(target_proba=biased)
        assert model.score(unseen, labels) > trusting.score(unseen, labels) + 0.03

    @pytest.mark.parametrize("concentration", [1, 1e30])
    def test_a_teacher_that_knows_nothing_is_left_out(self, task, concentration):
        noise = np.random.default_rng(0).dirichlet([concentration] * 2, 800).round(6)
        model = task.fit(target_proba=noise)
        assert model.strategy_ == "self-training"
        assert "left out" in model.guard_messages_[0]
        assert task.gain(model) > 0.08


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_fit_shows_progress_on_a_terminal_only(small, is_terminal, monkeypatch, capsys):
    monkeypatch.setattr("tqdm.std.time", itertools.count(step=3).__next__)
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    small.fit()
    shown = capsys.readouterr().err
    assert ("Adapting" in shown) == ("Cross-fitting" in shown) == bool(shown) == is_terminal


class Adapting(StiefelClassifier):
    """scikit-learn's checks pass no `sample_domain`, so this repeats their rows as a target."""

    def fit(self, X, y, sample_weight=None):
        super().fit(X, y, sample_weight=sample_weight)  # Bad input is refused as it came.
        X, y = check_array(X, accept_sparse="csr"), np.asarray(y)
        rows = np.arange(2 * len(y) + 10)
        domains, rows = np.where(rows < len(y), 0, -1), rows % len(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        super().fit(X[rows], y[rows], sample_domain=domains, sample_weight=weights)
        assert self.fallback_ != "small target"
        return self


def folds_split_repeats(estimator):
    check = "check_sample_weight_equivalence_on_{}_data"
    reason = "Copies of a row fall in several folds, and a weighted row in one."
    return {check.format(kind): reason for kind in ("dense", "sparse")}


class TestEcosystem:
    @pytest.mark.filterwarnings("ignore:No sample_domain")
    @parametrize_with_checks(
        [Adapting(n_rounds=1), Adapting(n_rounds=1, use_target_labels=True)],
        expected_failed_checks=folds_split_repeats,
    )
    def test_estimator_checks(self, estimator, check):
        check(estimator)

    def test_score_skips_masked_labels(self, task, model):
        expected = np.mean(model.predict(task.source) == task.known)
        assert model.score(task.X, task.y) == expected
        with pytest.raises(ValueError, match="No row has a label"):
            model.score(task.target, task.y[400:])

    def test_last_step_of_a_pipeline(self, small):
        pipeline = make_pipeline(TfidfTransformer(), StiefelClassifier(random_state=0))
        with sklearn.config_context(enable_metadata_routing=True):
            pipeline.fit(small.X, small.y, sample_domain=small.domains)
        assert (pipeline[-1].coef_ == small.fit(pipeline[0].transform(small.X)).coef_).all()

    @sklearn.config_context(enable_metadata_routing=True)
    def test_target_labels_that_skada_masks_are_missed_aloud(self, small):
        def fit(**options):
            model = StiefelClassifier(use_target_labels=True, n_rounds=1, random_state=0)
            pipeline = pytest.importorskip("skada").make_da_pipeline(model, **options)
            y = np.concatenate([small.known, small.truth[:30], [-1] * 70])
            pipeline.fit(small.X.toarray(), y, sample_domain=small.domains)
            return pipeline[-1].get_estimator()

        with pytest.warns(UserWarning, match="no target row has a label.*mask_target_labels=False"):
            assert fit().held_out_ is None
        assert len(fit(mask_target_labels=False).held_out_.labels) == 30

    def test_skada_pipeline_and_model_selection(self, task, model):
        with sklearn.config_context():  # Importing skada turns metadata routing on.
            skada = pytest.importorskip("skada")
            sklearn.set_config(enable_metadata_routing=True)
            from skada.metrics import ImportanceWeightedScorer, PredictionEntropyScorer
            from skada.model_selection import SourceTargetShuffleSplit

            X = task.X.toarray()
            pipeline = skada.make_da_pipeline(StiefelClassifier(random_state=0))
            pipeline.fit(X, task.y.copy(), sample_domain=task.domains)
            predicted = pipeline.predict(X[400:], sample_domain=task.domains[400:])
            assert np.mean(predicted == model.predict(task.target)) > 0.99
            accuracy = pipeline.score(X[400:], task.truth, sample_domain=task.domains[400:])
            assert accuracy == np.mean(predicted == task.truth)

            reweighted = skada.make_da_pipeline(
                skada.DiscriminatorReweightAdapter(), StiefelClassifier(random_state=0)
            ).fit(X, task.y.copy(), sample_domain=task.domains)
            coef = reweighted[-1].get_estimator().unadapted_coef_
            assert not np.allclose(coef, model.unadapted_coef_, atol=0.01)
            assert task.gain(reweighted[-1].get_estimator()) > 0.05

            for estimator in model, pipeline:
                for scorer in PredictionEntropyScorer(), ImportanceWeightedScorer():
                    assert np.isfinite(scorer(estimator, X, task.y, sample_domain=task.domains))

            search = sklearn.model_selection.GridSearchCV(
                pipeline,
                {"stiefelclassifier__n_rounds": [1, 2]},
                cv=SourceTargetShuffleSplit(n_splits=1, random_state=0),
                scoring=PredictionEntropyScorer(),
                error_score="raise",
            ).fit(X, task.y.copy(), sample_domain=task.domains)
            assert np.isfinite(search.cv_results_["mean_test_score"]).all()
            assert task.gain(search.best_estimator_) > 0.05
