"""Data on a device stays there. The tests on a GPU are skipped without one.

PyTorch's lazy device runs on the CPU. Like a GPU, it refuses NumPy and tensors of the host.
"""

import math
import pickle
from contextlib import nullcontext
from functools import partial

import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import (
    Euclidean,
    Grassmann,
    Oblique,
    Product,
    SpecialOrthogonalGroup,
    Sphere,
    Stiefel,
    SymmetricPositiveDefinite,
)
from pymanopt.optimizers import TrustRegions
from scipy.linalg import subspace_angles

from pymanopt_stochastic import (
    L1,
    LBFGS,
    SVRG,
    Adam,
    AdaptiveSGD,
    ComplexStiefel,
    Constraint,
    GroupL1,
    Max,
    ProjectionProblem,
    StochasticGradientDescent,
    StochasticProblem,
    Stratified,
    diagnose,
    solve,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = np.random.default_rng(0).standard_normal((3000, 8)) * np.r_[4, 3, np.ones(6)]
AXES = np.linalg.eigh(ROWS.T @ ROWS)[1][:, -2:]
FIVE = {"max_iterations": 5, "seed": 0, "verbosity": 0}


class Device:
    """Puts arrays on a device, and builds problems on them."""

    def __init__(self, name):
        self.library, self.kind = name.split("-")
        self.end_step = lambda: None
        module = pytest.importorskip("torch" if self.library == "pytorch" else self.library)
        if self.kind == "lazy":
            pytest.importorskip("torch._lazy.ts_backend").init()
            self.end_step = module._lazy.mark_step
        if self.library == "pytorch":
            if self.kind == "cuda" and not module.cuda.is_available():
                pytest.skip("There is no GPU.")
            self.put = lambda array: module.asarray(array).to(self.kind)
        elif self.library == "jax":
            if module.default_backend() != "gpu":
                pytest.skip("There is no GPU.")
            self.put = module.device_put

    def problem(self, manifold, cost, data, **options):
        def stepped(*arguments):
            self.end_step()
            return cost(*arguments)

        backend = getattr(pymanopt.function, self.library)
        return StochasticProblem(manifold, stepped, data, backend=backend, **options)


@pytest.fixture(scope="session", params=["pytorch-lazy", "pytorch-cuda", "jax-gpu"])
def device(request):
    return Device(request.param)


def variance(point, batch):
    return -((batch @ point) ** 2).sum() / len(batch)


@pytest.mark.parametrize(("dtype", "angle"), [(np.float64, 1e-7), (np.float32, 1e-4)])
@pytest.mark.parametrize("run", [solve, None], ids=["solve", "LBFGS"])
def test_the_exact_solvers(device, dtype, angle, run):
    def cost(point, batch):  # The lazy device reports mixed types too late for a second try.
        return variance(point.to(batch.dtype) if device.kind == "lazy" else point, batch)

    problem = device.problem(Stiefel(8, 2), cost, device.put(ROWS.astype(dtype)))
    options = {"seed": 0, "verbosity": 0}
    result = run(problem, **options) if run else LBFGS(**options).run(problem)
    assert result.converged
    assert type(result.point) is np.ndarray
    assert subspace_angles(result.point, AXES).max() < angle


def test_diagnose(device):
    point = np.linalg.qr(AXES + 0.01 * np.eye(8, 2, -4))[0]
    found = diagnose(device.problem(Stiefel(8, 2), variance, device.put(ROWS)), point)
    assert found.distance == pytest.approx(np.linalg.norm(subspace_angles(point, AXES)), rel=0.05)


@pytest.mark.parametrize(
    "kind", [AdaptiveSGD, partial(AdaptiveSGD, momentum=0.9), StochasticGradientDescent, Adam, SVRG]
)
def test_a_stochastic_optimizer_takes_the_steps_that_it_takes_on_the_host(device, kind):
    problems = (
        device.problem(Stiefel(8, 2), variance, device.put(ROWS)),
        StochasticProblem(Stiefel(8, 2), variance, ROWS),
    )
    there, here = (kind(max_iterations=10, seed=0, verbosity=0).run(p) for p in problems)
    assert there.point == pytest.approx(here.point, abs=1e-6)


def test_a_product_with_a_manifold_that_is_not_orthonormal(device):
    def cost(mean, spread, batch):
        centred = batch - mean
        return (centred**2).mean() + ((spread - centred.T @ centred / len(batch)) ** 2).sum()

    manifold = Product([Euclidean(3), SymmetricPositiveDefinite(3)])
    result = solve(
        device.problem(manifold, cost, device.put(ROWS[:500, 2:5] + 2)), verbosity=0, seed=0
    )
    assert result.point[0] == pytest.approx(ROWS[:500, 2:5].mean(axis=0) + 2)
    assert result.point[1] == pytest.approx(np.cov(ROWS[:500, 2:5].T, bias=True), abs=1e-7)


def test_pymanopts_own_solver(device):
    problem = device.problem(Grassmann(8, 2), variance, device.put(ROWS))
    point = TrustRegions(verbosity=0).run(problem, initial_point=np.eye(8, 2)).point
    assert subspace_angles(point, AXES).max() < 1e-6


def test_nan_is_found_on_the_device(device):
    with pytest.raises(ValueError, match="NaN or infinite"):
        device.problem(Stiefel(8, 2), variance, device.put(np.vstack([ROWS, np.full(8, np.nan)])))


@pytest.fixture
def transfers(device):
    """The size of each array that goes to the device or comes from it, while the test lasts."""
    if device.library == "jax":
        pytest.skip("Only PyTorch lets its calls be watched.")
    import torch

    def places(values):
        arrays = [v for v in values if isinstance(v, torch.Tensor | np.ndarray)]
        return [(not getattr(a, "is_cpu", True), math.prod(a.shape)) for a in arrays]

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            for is_there, _ in places([result]):
                sizes.extend(size for was_there, size in places(args) if was_there != is_there)
            return result

    sizes = []
    with Watch():
        yield sizes


WIDE = np.random.default_rng(0).standard_normal((500, 50)) * np.linspace(3, 1, 50)


def test_the_data_never_leaves_its_device(device, transfers):
    data = device.put(WIDE)
    assert transfers.pop() == WIDE.size
    problem = device.problem(Stiefel(50, 3), variance, data)
    diagnose(problem, solve(problem, seed=0, verbosity=0, tolerance=1e-4).point)
    assert max(transfers) <= len(WIDE)  # The numbers of some rows.


@pytest.mark.parametrize(
    "kind",
    [LBFGS, AdaptiveSGD, partial(AdaptiveSGD, momentum=0.9), StochasticGradientDescent, Adam, SVRG],
    ids=["LBFGS", "AdaptiveSGD", "momentum", "SGD", "Adam", "SVRG"],
)
def test_an_ordinary_step_moves_nothing_of_the_points_size(device, transfers, kind):
    problem, largest = device.problem(Stiefel(50, 3), variance, device.put(WIDE)), []

    def note(_):
        largest.append(max(transfers, default=0))
        transfers.clear()

    kind(max_iterations=7, seed=0, verbosity=0, callback=note).run(problem)
    assert largest[0] >= 150  # The start.
    assert max(largest[1:]) < 150


def test_a_problem_without_data_runs_where_its_start_is(device):
    matrix, manifold = device.put(ROWS.T @ ROWS), Stiefel(8, 2)

    @getattr(pymanopt.function, device.library)(manifold)
    def cost(point):
        device.end_step()
        return -(point * (matrix @ point)).sum()

    start = device.put(np.eye(8, 2, -3))
    result = solve(pymanopt.Problem(manifold, cost), initial_point=start, seed=0, verbosity=0)
    assert result.converged
    assert subspace_angles(result.point, AXES).max() < 1e-7


@pytest.mark.parametrize(
    "manifold",
    [
        Oblique(4, 3),
        Euclidean(4, 3),
        ComplexStiefel(4, 3),
        Stiefel(3, 3, k=2),
        SpecialOrthogonalGroup(3),
        Product([Sphere(3), Grassmann(4, 1), Euclidean(2)]),
    ],
    ids=lambda manifold: type(manifold).__name__,
)
def test_each_family_that_stays_on_the_device(device, manifold):
    np.random.seed(0)
    goal = manifold.random_point()
    goals = goal if isinstance(goal, list) else [goal]
    if device.kind == "lazy" and np.iscomplexobj(goals[0]):
        pytest.skip("The lazy device has no complex arithmetic.")
    goals, kinds = [device.put(part) for part in goals], getattr(manifold, "manifolds", [manifold])

    def cost(*arguments):
        misses = (
            x @ x.T - y @ y.T if isinstance(kind, Grassmann) else x - y
            for kind, x, y in zip(kinds, arguments, goals, strict=False)
        )
        return sum((miss * miss.conj()).real.sum() for miss in misses) * arguments[-1].mean()

    problem = device.problem(manifold, cost, device.put(np.ones(100)))
    result = solve(problem, seed=0, verbosity=0)
    assert result.converged
    assert result.cost < 1e-14


def test_a_projection_keeps_its_rows_on_the_device(device):
    problem = ProjectionProblem(Grassmann(8, 2), lambda y: -(y**2).mean(), device.put(ROWS))
    assert subspace_angles(solve(problem, seed=0, verbosity=0).point, AXES).max() < 1e-7


def test_a_state_from_the_device_is_resumed_on_the_host(device):
    there = device.problem(Stiefel(8, 2), variance, device.put(ROWS))
    here, run = StochasticProblem(Stiefel(8, 2), variance, ROWS), AdaptiveSGD(0.1, **FIVE).run
    state = pickle.loads(pickle.dumps(run(there).state))
    expected = run(here, state=run(here).state).point
    for problem in here, there:
        assert run(problem, state=state).point == pytest.approx(expected, abs=1e-9)


def test_cupy_with_a_gradient_by_hand():
    cupy = pytest.importorskip("cupy")
    problem = StochasticProblem(
        Stiefel(8, 2),
        lambda point, batch: variance(cupy.asarray(point), batch),
        cupy.asarray(ROWS),
        euclidean_gradient=lambda x, batch: -2 * batch.T @ (batch @ cupy.asarray(x)) / len(batch),
    )
    assert subspace_angles(solve(problem, seed=0, verbosity=0).point, AXES).max() < 1e-7


def test_a_module_inside_the_cost_gets_no_gradient():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(2, 1).double()
    problem = StochasticProblem(
        Stiefel(8, 2),
        lambda point, batch: (layer(batch @ point) ** 2).mean(),
        torch.asarray(ROWS),
        backend=pymanopt.function.pytorch,
    )
    AdaptiveSGD(max_iterations=3, seed=0, verbosity=0).run(problem)
    assert layer.weight.grad is None


def test_nan_is_found_in_jaxs_arrays_on_the_host():
    """JAX's `min` and `max` may pass over it there."""
    data = pytest.importorskip("jax").device_put(np.vstack([ROWS, np.full(8, np.nan)]))
    with pytest.raises(ValueError, match="NaN or infinite"):
        StochasticProblem(Stiefel(8, 2), variance, data, backend=pymanopt.function.jax)


def test_groups_may_be_listed_on_the_device(device):
    groups = np.array_split(np.arange(len(ROWS)), 2)
    problems = (
        device.problem(
            Stiefel(8, 2), variance, Stratified(device.put(ROWS), list(map(device.put, groups)))
        ),
        StochasticProblem(Stiefel(8, 2), variance, Stratified(ROWS, groups)),
    )
    there, here = (AdaptiveSGD(**FIVE).run(problem).point for problem in problems)
    assert there == pytest.approx(here, abs=1e-6)


def test_every_term_on_the_device(device):
    def run(problem, tilt):
        terms = {
            "penalty": [L1(0.5), GroupL1(np.full(8, 0.1)), Max(lambda x: x[0] * tilt[:2])],
            "constraints": Constraint(lambda x: tilt @ (x * x), lower=np.array([0, 1.5])),
        }
        most = 6 if device.kind == "lazy" else None  # It compiles anew for every step.
        with pytest.warns(UserWarning, match="max iterations") if most else nullcontext():
            return solve(problem, initial_point=AXES, **FIVE | {"max_iterations": most}, **terms)

    tilt = np.arange(8.0)
    there = run(device.problem(Stiefel(8, 2), variance, device.put(ROWS[:99])), device.put(tilt))
    here = run(StochasticProblem(Stiefel(8, 2), variance, ROWS[:99]), tilt)
    assert there.converged or device.kind == "lazy"
    assert there.point == pytest.approx(here.point, abs=1e-6)
