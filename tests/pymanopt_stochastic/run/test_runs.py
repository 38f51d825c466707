"""Seeds, resuming, callbacks, stop reasons and bad arguments."""

import pickle
import signal

import autograd.numpy as anp
import numpy as np
import pytest
from pymanopt import manifolds
from pymanopt.manifolds import Euclidean, Sphere, Stiefel
from pymanopt.optimizers.optimizer import Optimizer, OptimizerResult

from pymanopt_stochastic import (
    SVRG,
    Adam,
    AdaptiveSGD,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
    StopReason,
)
from pymanopt_stochastic._sparse.factored_point import FactoredPoint


def loss(projected):
    return -anp.sum(np.arange(1, 7) * projected**2) / len(projected)


def slope(projected):
    return -2 * np.arange(1, 7) * projected / len(projected)


def sgd(*arguments, kind=StochasticGradientDescent, **options):
    defaults = {"seed": 0, "verbosity": 0, "batch_size": 7, "max_iterations": 60}
    return kind(*arguments, **{**defaults, **options})


def projection(data, loss=loss, **options):
    return ProjectionProblem(Stiefel(70, 6), loss, data, **options)


@pytest.fixture(params=["sparse", "dense"])
def rows(request, documents):
    return documents if request.param == "sparse" else documents.toarray()


def test_the_result_is_pymanopts(rows):
    problem, optimizer = projection(rows), sgd()
    result = optimizer.run(problem)
    assert isinstance(optimizer, Optimizer)
    assert isinstance(result, OptimizerResult)
    assert result.cost == pytest.approx(problem.cost(result.point), rel=1e-14)
    assert (result.iterations, result.stop_reason) == (60, StopReason.MAX_ITERATIONS)


def test_the_automatic_rates_are_the_results_schedule_and_fall_like_one_over_t(rows):
    rates = []
    result = sgd(callback=lambda progress: rates.append(progress.rate)).run(projection(rows))
    assert rates == [result.schedule(step) for step in range(60)]
    gaps = np.diff(1 / np.array(rates))
    assert gaps[0] > 0
    assert gaps == pytest.approx(gaps[0])


@pytest.mark.parametrize("manifold", [Stiefel(70, 6), manifolds.Grassmann(70, 6)])
def test_a_seed_repeats_a_run_and_leaves_no_trace(documents, manifold):
    problem = StochasticProblem(manifold, lambda p, b: loss(b @ p), documents.toarray())
    optimizer = sgd(log_verbosity=1, max_iterations=5)
    settings, generator = pickle.dumps(optimizer), pickle.dumps(np.random.get_state())
    first, second = optimizer.run(problem), optimizer.run(problem)
    assert np.array_equal(first.point, second.point)
    assert not np.allclose(first.point, sgd(seed=1, max_iterations=5).run(problem).point)
    assert (settings, generator) == (pickle.dumps(optimizer), pickle.dumps(np.random.get_state()))
    assert np.array_equal(first.log["iterations"]["point"][4], first.point)


SETTINGS = [
    {"retraction": "cayley", "batch_size": 2},
    {"retraction": "qr"},
    {"momentum": 0.9, "average": True},
    {"kind": AdaptiveSGD, "step_size": 0.1},
    {"kind": Adam},
    {"kind": SVRG},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_pickled_state_resumes_the_same_run(rows, settings):
    whole = sgd(**settings).run(projection(rows))
    first = sgd(**settings, max_iterations=23).run(projection(rows))
    state = pickle.loads(pickle.dumps(first.state))
    for _ in range(2):  # Resuming leaves the state as it was.
        rest = sgd(**settings, max_iterations=37, seed=5).run(projection(rows), state=state)
        assert np.abs(rest.point - whole.point).max() < 1e-12
        assert rest.iterations == 60


@pytest.mark.parametrize("form", ["sampler", "list", "generator", "generator, made again"])
def test_drawn_and_streamed_data_resume(documents, form):
    batches = [documents[i : i + 2] for i in range(0, 120, 2)]
    forms = {"sampler": lambda rng, size: documents[rng.choice(120, size)], "list": batches}

    def build():
        return projection(forms.get(form) or iter(batches))

    problem = build()
    state = pickle.loads(pickle.dumps(sgd(max_iterations=23).run(problem).state))
    rest = sgd(max_iterations=37).run(problem if form == "generator" else build(), state=state)
    assert np.abs(rest.point - sgd().run(build()).point).max() < 1e-12


def test_a_state_goes_on_to_new_data(documents):
    first = sgd(max_iterations=2).run(projection([documents[:5]] * 4))
    second = sgd().run(projection([documents[5:9]] * 3), state=first.state)
    again = sgd().run(projection([documents[5:9]] * 3), state=second.state)
    assert (second.iterations, again.iterations) == (5, 8)
    assert sgd().run(projection(documents[:10]), state=again.state).iterations == 68


def test_the_callback_sees_each_step_and_can_stop(rows):
    seen = {}

    def callback(progress):
        seen[progress.iteration] = progress.point, progress.cost, progress.rate
        return progress.iteration == 9

    problem = projection(rows)
    result = sgd(lambda t: 0.1 / (t + 1), callback=callback).run(problem)
    assert (list(seen), result.stop_reason) == (list(range(1, 10)), StopReason.CALLBACK)
    shorter = sgd(lambda t: 0.1 / (t + 1), max_iterations=4).run(problem)
    assert np.array_equal(seen[4][0], shorter.point)
    assert seen[4][1:] == pytest.approx((shorter.cost, 0.025))


def test_the_sparse_point_is_formed_only_when_it_is_read(documents, monkeypatch):
    calls, kept, to_array = [], [], FactoredPoint.to_array
    monkeypatch.setattr(FactoredPoint, "to_array", lambda self: calls.append(1) or to_array(self))
    sgd(0.1, callback=kept.append, monitor_every=5).run(projection(documents))
    assert len(calls) == 1
    with pytest.raises(RuntimeError, match="inside the callback"):
        kept[0].point  # noqa: B018


@pytest.mark.parametrize("where", ["in the gradient", "in the middle of a step"])
def test_ctrl_c_returns_the_last_whole_iterate(documents, monkeypatch, where):
    calls = []

    def interrupting(function):
        def call(*arguments, **options):
            value = function(*arguments, **options)
            calls.append(1)
            if len(calls) == 11:
                signal.raise_signal(signal.SIGINT)
            return value

        return call

    gradient = slope
    if where == "in the gradient":
        gradient = interrupting(slope)
    else:  # After U has changed, and before R has.
        from pymanopt_stochastic._sparse.rows import SparseRows

        monkeypatch.setattr(SparseRows, "add_transposed", interrupting(SparseRows.add_transposed))
    problem = projection(documents, loss_gradient=gradient)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = sgd(0.1).run(problem)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)

    done = 10 if where == "in the gradient" else 11
    assert (result.stop_reason, result.iterations) == (StopReason.INTERRUPTED, done)
    assert "interrupted" in result.stopping_criterion
    assert np.array_equal(result.point, sgd(0.1, max_iterations=done).run(problem).point)
    rest = sgd(0.1, max_iterations=60 - done).run(problem, state=result.state)
    assert np.array_equal(rest.point, sgd(0.1).run(problem).point)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_bad_batch_in_a_stream_stops_the_run_before_it(rows, poison):
    batches = [rows[i : i + 4] for i in range(10, 50, 4)]
    with np.errstate(invalid="ignore"):
        spoiled = [*batches[:6], batches[6] * poison, *batches[7:]]
    with pytest.warns(UserWarning, match="last finite point"):
        result = sgd(0.1).run(projection(spoiled))
    assert (result.stop_reason, result.iterations) == (StopReason.NON_FINITE, 6)
    assert "NaN" in result.stopping_criterion
    assert np.array_equal(result.point, sgd(0.1, max_iterations=6).run(projection(batches)).point)


@pytest.mark.parametrize("given_gradient", [False, True])
def test_a_run_steps_back_from_where_the_cost_is_undefined(rows, given_gradient):
    def cliff(projected):
        value = loss(projected)
        return value if value > -0.45 else value + np.nan

    problem = projection(rows, cliff, loss_gradient=slope if given_gradient else None)
    with pytest.warns(UserWarning, match="last finite point"):
        result = sgd(0.1, batch_size=120, max_iterations=200).run(problem)
    assert result.stop_reason is StopReason.NON_FINITE
    assert -0.45 < result.cost == pytest.approx(problem.cost(result.point), rel=1e-14)
    if not given_gradient:
        last = sgd(0.1, batch_size=120, max_iterations=result.iterations - 1).run(problem)
        assert np.allclose(result.point, last.point, 0, 1e-12)


def test_divergence_keeps_a_finite_point():
    problem = StochasticProblem(Euclidean(2), lambda x, b: anp.sum(x**4), np.ones((2, 1)))
    with pytest.warns(UserWarning, match="last finite point"):
        result = sgd(10.0).run(problem, initial_point=np.ones(2))
    assert result.stop_reason is StopReason.NON_FINITE
    assert np.isfinite([*result.point, result.cost]).all()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, StopReason.MAX_ITERATIONS),
        ({"patience": 2}, StopReason.PLATEAU),
        ({"min_gradient_norm": 1e-6}, StopReason.MIN_GRADIENT_NORM),
        ({"min_step_size": 1e-8}, StopReason.MIN_STEP_SIZE),
        ({"max_cost_evaluations": 3}, StopReason.MAX_COST_EVALUATIONS),
        ({"max_time": 0}, StopReason.MAX_TIME),
    ],
)
def test_a_run_ends_early_only_on_request(options, reason):
    problem = StochasticProblem(Euclidean(2), lambda x, b: anp.sum(x**2), np.ones((2, 1)))
    result = sgd(0.25, max_iterations=400, **options).run(problem)
    assert result.stop_reason is reason
    assert (result.iterations == 400) == (not options)


def test_one_lucky_batch_does_not_end_a_run():
    weights = np.array([0.0, 0, 0, 1])
    problem = StochasticProblem(Euclidean(1), lambda x, w: anp.mean(w * x), weights)
    options = {"min_gradient_norm": 1e-3, "min_step_size": 1e-3, "monitor_every": 10}
    assert sgd(0.1, batch_size=1, **options).run(problem).iterations == 60


def test_the_history_is_light_and_plots(rows):
    problem = projection(rows)
    result = sgd(monitor_every=25).run(problem)
    assert result.history.iterations == [0, 25, 50, 60]
    assert result.history.costs[-1] == pytest.approx(result.cost)
    assert len(pickle.dumps(result.history)) < 500
    assert result.history.plot().lines[-1].get_ydata().tolist() == result.history.costs


def test_verbosity(documents, capsys):
    sgd().run(projection(documents))
    assert capsys.readouterr() == ("", "")
    sgd(verbosity=2).run(projection(documents))
    out, err = capsys.readouterr()
    assert "max iterations reached" in out
    assert "60/60" in err


@pytest.mark.parametrize(
    "options",
    [
        {"step_size": "fast"},
        {"step_size": -1},
        {"retraction": "exp"},
        {"batch_size": 0},
        {"batch_size": 2.5},
        {"momentum": 1},
        {"nesterov": True},
        {"callback": 3},
        {"patience": 0},
        {"max_time": None},
        {"monitor_every": 0},
        {"max_iterations": -1},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options)).replace("_", ".")):
        StochasticGradientDescent(**options)


@pytest.mark.parametrize(
    ("manifold", "start", "cause"),
    [
        (Stiefel(3, 2), np.ones((3, 2)), "off the manifold.*not orthonormal"),
        (Stiefel(3, 2), np.eye(2, 3), r"shape \(3, 2\)"),
        (Stiefel(3, 2), np.full((3, 2), np.nan), "NaN"),
        (Sphere(2), np.ones(2), "off the manifold"),
        (Sphere(2), np.zeros(2), "off the manifold"),
        (manifolds.Grassmann(3, 2), np.ones((3, 2)), "off the manifold"),
        (manifolds.Symmetric(2), np.tri(2), "off the manifold"),
        (manifolds.SymmetricPositiveDefinite(2), -np.eye(2), "positive definite"),
        (manifolds.SpecialOrthogonalGroup(2), np.diag([1, -1]), "determinant"),
        (manifolds.PoincareBall(2), np.ones(2), "unit ball"),
        (manifolds.SphereSubspaceIntersection(np.eye(3, 2)), np.eye(3)[2], "off the manifold"),
        (manifolds.FixedRankEmbedded(3, 3, 1), np.eye(3), "shape"),
        (manifolds.Product([Sphere(2), Sphere(2)]), [np.eye(2)[0]], "each of the 2 factors"),
    ],
)
def test_a_bad_start_is_named(manifold, start, cause):
    problem = StochasticProblem(manifold, lambda *arguments: pytest.fail("ran"), np.ones(2))
    with pytest.raises(ValueError, match=cause):
        sgd().run(problem, initial_point=start)


def test_other_bad_runs_are_named(documents):
    problem = projection(documents)
    result = sgd(max_iterations=1).run(problem)
    sphere = StochasticProblem(Sphere(3), lambda x, b: np.nan * x[0], np.ones(2))
    for call, cause in [
        (lambda: sgd(retraction="cayley").run(sphere), "no Stiefel factor"),
        (lambda: sgd().run(sphere), "NaN or infinite at the starting point"),
        (lambda: sgd().run(sphere, state=result.state), "does not fit"),
        (lambda: sgd().run(problem, state=result), "state of a result"),
        (lambda: sgd().run(problem, state=result.state, initial_point=result.point), "not both"),
        (lambda: sgd(kind=Adam).run(problem, state=result.state), "Adam cannot resume"),
        (lambda: sgd(lambda t: -1).run(problem), "step_size gave -1.0 at step 0"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


def test_the_sparse_step_falls_back_on_a_recent_point(documents):
    def cliff(projected):
        return loss(projected) if loss(projected) > -0.5 else np.nan

    problem = projection(documents, cliff, loss_gradient=slope)
    with pytest.warns(UserWarning, match="last finite point"):
        result = sgd(0.02, max_iterations=1000, monitor_every=10).run(problem)
    assert result.stop_reason is StopReason.NON_FINITE
    assert result.cost == pytest.approx(result.history.costs[-1])
    assert result.cost < result.history.costs[1]


def test_ctrl_c_inside_a_reader_loses_no_data(documents):
    class Reader:
        interrupts = 1

        def __iter__(self):
            for index in range(50):
                if index == 40 and self.interrupts:
                    self.interrupts = 0
                    raise KeyboardInterrupt
                yield documents[index : index + 2]

    problem = projection(Reader())
    first = sgd().run(problem)
    rest = sgd().run(problem, state=first.state)
    assert (first.iterations, rest.iterations) == (40, 50)
    assert np.array_equal(rest.point, sgd().run(problem).point)


def test_ctrl_c_during_the_last_cost_keeps_the_run():
    def cost(x, batch):
        if len(batch) == 1500:
            signal.raise_signal(signal.SIGINT)
        return anp.sum(x**2)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = sgd(0.1).run(StochasticProblem(Euclidean(1), cost, np.ones(3000)))
    finally:
        signal.signal(signal.SIGINT, before)
    assert (result.stop_reason, result.iterations) == (StopReason.INTERRUPTED, 60)


@pytest.mark.filterwarnings("ignore:The run diverged")
def test_an_unbounded_run_on_a_rebuilt_stream_of_objects_resumes():
    def build():
        batches = ((np.full(2, i % 7.0), np.array([f"row {i}"] * 2, object)) for i in range(60))
        return StochasticProblem(Euclidean(1), lambda x, b: anp.mean((x - b[0]) ** 4), batches)

    rest = sgd().run(build(), state=sgd(max_iterations=16).run(build()).state)
    assert np.array_equal(rest.point, sgd().run(build()).point)


def test_faulty_functions_and_a_spent_stream_are_named():
    def run(cost, **options):
        sgd().run(StochasticProblem(Euclidean(2), cost, np.ones((9, 2)), **options))

    with pytest.raises(ValueError, match="one number"):
        run(lambda x, b: b @ x)
    with pytest.raises(ValueError, match=r"gradient must have shape \(2,\).*not \(2, 1\)"):
        run(lambda x, b: x @ x, euclidean_gradient=lambda x, b: 2 * x[:, None])
    problem = projection(iter([np.ones((1, 70))]))
    sgd().run(problem)
    with pytest.raises(ValueError, match="used this stream up"):
        sgd().run(problem)
