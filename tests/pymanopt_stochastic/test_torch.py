"""The PyTorch optimizer takes the NumPy rule's steps, and behaves as `torch.optim` does."""

import copy
import io
import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from pymanopt.manifolds import Stiefel

import pymanopt_stochastic as ps

torch = pytest.importorskip("torch")

from pymanopt_stochastic.torch import AdaptiveSGD  # noqa: E402

SHAPES = [(12, 4), (6, 6), (7, 6), (4, 12), (5, 1), (4, 3, 2, 2), (20, 2, 3)]
HALVES = [torch.float16, torch.bfloat16]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def orthonormal(*shape, dtype=torch.float32):
    weight = torch.nn.init.orthogonal_(torch.empty(shape, dtype=torch.float64))
    return torch.nn.Parameter(weight.to(dtype))


def clone(weight):
    return torch.nn.Parameter(weight.detach().clone())


def tall(weight):
    matrix = weight.detach().flatten(1).double().numpy()
    return matrix.copy() if matrix.shape[0] >= matrix.shape[1] else matrix.T.copy()


def error(weight):
    matrix = tall(weight)
    return np.abs(matrix.T @ matrix - np.eye(matrix.shape[1])).max()


def feed(optimizer, gradients, scheduler=None):
    """Step the optimizer's only weight along each gradient, and return its path."""
    [weight], path = optimizer.param_groups[0]["params"], []
    for gradient in gradients:
        weight.grad = gradient.to(weight.dtype)
        optimizer.step()
        if scheduler:
            scheduler.step()
        path.append(tall(weight))
    return np.array(path)


def numpy_path(weight, gradients, step_size):
    start, path = tall(weight), []
    problem = ps.StochasticProblem(
        Stiefel(*start.shape),
        lambda point, batch: -len(path),  # Always falling, so that the run never goes back.
        iter([tall(gradient) for gradient in gradients]),
        euclidean_gradient=lambda point, batch: batch,
    )
    optimizer = ps.AdaptiveSGD(
        step_size,
        retraction="qr",
        max_iterations=len(gradients),
        callback=lambda progress: path.append(progress.point.copy()),
        verbosity=0,
    )
    optimizer.run(problem, initial_point=start)
    return np.array(path)


def eventful(shape):
    """Gradients with zeros at the start and later, and a jump that forces a refresh."""
    gradients = torch.randn(40, *shape, dtype=torch.float64)
    gradients[[0, 1, 13, 18]] = 0
    gradients[22:] *= 30
    return gradients


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("lr", [0.02, 0.5])
def test_it_follows_the_numpy_rule_step_for_step(shape, lr):
    weight, gradients = orthonormal(*shape, dtype=torch.float64), eventful(shape)
    expected = numpy_path(weight, gradients, lr)
    np.testing.assert_allclose(feed(AdaptiveSGD([weight], lr), gradients), expected, atol=1e-7)


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_float32_follows_it_at_any_scale_and_in_directions_ten_thousand_times_weaker(scale):
    weight = orthonormal(30, 5)
    gradients = torch.randn(40, 30, 5) * torch.logspace(0, -4, 5) @ orthonormal(5, 5).detach()
    expected = numpy_path(weight, gradients, 0.05)
    path = feed(AdaptiveSGD([weight], 0.05), scale * gradients)
    np.testing.assert_allclose(path, expected, atol=1e-3)


def test_a_scheduler_sets_the_rate():
    weight, gradients = orthonormal(9, 3, dtype=torch.float64), eventful((9, 3))
    expected = numpy_path(weight, gradients, lambda t: 0.3 * (1 + np.cos(np.pi * t / 40)) / 2)
    optimizer = AdaptiveSGD([weight], 0.3)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 40)
    np.testing.assert_allclose(feed(optimizer, gradients, scheduler), expected, atol=1e-7)


def test_one_cycle_works_without_its_momentum():
    weight, gradients = orthonormal(9, 3, dtype=torch.float64), eventful((9, 3))
    optimizer = AdaptiveSGD([weight])
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.3, 40, cycle_momentum=False)
    lengths = np.linalg.norm(np.diff(feed(optimizer, gradients, scheduler), axis=0), axis=(1, 2))
    assert lengths[10] > 0.3 > 1e-4 > lengths[-1]


def test_groups_have_their_own_rates_and_a_gradient_of_none_is_passed_over():
    weights = [orthonormal(8, 3) for _ in range(4)]
    gradients, frozen = torch.randn(12, 8, 3), clone(weights[3])
    alone = [
        feed(AdaptiveSGD([clone(weight)], lr), gradients)[-1]
        for weight, lr in zip(weights, [0.02, 0.2, 0.05], strict=False)
    ]
    optimizer = AdaptiveSGD([{"params": weights[:1]}, {"params": weights[1], "lr": 0.2}], lr=0.02)
    optimizer.add_param_group({"params": weights[2:], "lr": torch.tensor(0.05).double()})
    for gradient in gradients:
        for weight in weights[:3]:
            weight.grad = gradient.clone()
        optimizer.step()
    np.testing.assert_allclose([tall(weight) for weight in weights[:3]], alone, atol=1e-6)
    assert torch.equal(weights[0].grad, gradients[-1])
    assert torch.equal(weights[3], frozen)
    assert weights[3] not in optimizer.state


def test_with_a_closure_and_the_default_rate_it_finds_the_principal_axes():
    weight, rows = orthonormal(3, 20), torch.randn(500, 20) * torch.logspace(1, -2, 20)
    optimizer = AdaptiveSGD([weight])

    def closure():
        optimizer.zero_grad()
        loss = -(rows @ weight.T).square().sum()
        loss.backward()
        return loss

    losses = [optimizer.step(closure).item() for _ in range(500)]
    best = -torch.linalg.svdvals(rows)[:3].square().sum().item()
    assert losses[-1] == pytest.approx(best, rel=2e-3)


def test_sparse_gradients_channels_last_and_autocast_change_nothing():
    weight, gradients = orthonormal(4, 3, 2, 2), torch.randn(10, 4, 3, 2, 2)
    other = torch.nn.Parameter(weight.detach().to(memory_format=torch.channels_last))
    expected = feed(AdaptiveSGD([weight]), gradients)
    with torch.autocast("cpu"):
        path = feed(AdaptiveSGD([other]), [gradient.to_sparse() for gradient in gradients])
    np.testing.assert_allclose(path, expected, atol=1e-6)
    assert other.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("shape", [(8, 3), (4, 4)], ids=str)
def test_a_gradient_that_is_not_finite_is_skipped_with_a_warning(bad, shape):
    weight, gradients = orthonormal(*shape), torch.randn(20, *shape)
    expected = feed(AdaptiveSGD([clone(weight)]), gradients[[*range(1, 11), *range(12, 20)]])
    gradients[[0, 11], 0, 0] = bad
    with pytest.warns(UserWarning, match="NaN or infinite") as caught:
        path = feed(AdaptiveSGD([weight]), gradients)
    assert len(caught) == 2
    np.testing.assert_array_equal(path[-1], expected[-1])


@pytest.mark.filterwarnings("error")
def test_a_grad_scaler_skips_an_overflow_and_leaves_the_other_steps_as_they_were():
    weight, gradients = orthonormal(8, 3), torch.randn(12, 8, 3)
    expected = feed(AdaptiveSGD([clone(weight)]), gradients[[*range(5), *range(6, 12)]])
    optimizer, scaler = AdaptiveSGD([weight]), torch.amp.GradScaler("cpu")
    gradients[5] *= 1e36
    for gradient in gradients:
        optimizer.zero_grad()
        scaler.scale((weight * gradient).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    np.testing.assert_array_equal(tall(weight), expected[-1])


@pytest.mark.parametrize("shape", [(16, 4), (8, 8)], ids=str)
def test_it_moves_at_its_pace_after_a_lull_long_enough_to_forget_everything(shape):
    weight, gradients = orthonormal(*shape), torch.zeros(600, *shape)
    gradients[0], gradients[-20:] = 1e-30 * torch.randn(shape), 1e10 * torch.randn(20, *shape)
    path = feed(AdaptiveSGD([weight], 0.01), gradients)
    assert np.linalg.norm(path[-1] - path[-2]) == pytest.approx(0.01 * shape[1] ** 0.5, rel=0.5)
    assert error(weight) < 1e-5


HARD_GRADIENTS = {
    "of rank one": lambda point: torch.randn(len(point), 1) * torch.randn(point.shape[1]),
    "all normal": lambda point: 2 * point,
    "rare spikes": lambda point: torch.randn_like(point) * 10 ** (3 * torch.randn(())),
}


@pytest.mark.parametrize("kind", HARD_GRADIENTS)
@pytest.mark.parametrize("shape", [(40, 8), (17, 16), (16, 16)], ids=str)
@pytest.mark.parametrize("lr", [0.1, 100])
def test_hard_gradients_and_absurd_rates_leave_every_step_orthonormal(kind, shape, lr):
    weight = orthonormal(*shape)
    gradients = (HARD_GRADIENTS[kind](weight.detach()) for _ in range(100))
    path = feed(AdaptiveSGD([weight], lr), gradients)
    assert np.abs(path.swapaxes(1, 2) @ path - np.eye(shape[1])).max() < 1e-5


@pytest.mark.parametrize("shape", [(24, 8), (16, 16)], ids=str)
def test_rounding_does_not_build_up_in_float32(shape):
    weight = orthonormal(*shape)
    feed(AdaptiveSGD([weight]), torch.randn(3000, *shape))
    assert error(weight) < 1e-6


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_half_precision_adds_up_steps_that_are_too_small_for_it(dtype):
    half, gradients = (
        orthonormal(4, 12, dtype=dtype),
        torch.randn(4, 12).to(dtype).expand(200, 4, 12),
    )
    full, start = torch.nn.Parameter(half.detach().float()), tall(half)
    feed(AdaptiveSGD([half], 1e-4), gradients)
    feed(AdaptiveSGD([full], 1e-4), gradients)
    assert torch.equal(half, full.to(dtype))
    assert np.linalg.norm(tall(half) - start) > 0.03


def test_a_float32_run_resumed_in_half_precision_gains_a_copy():
    full, gradients = orthonormal(8, 3), torch.randn(8, 3).bfloat16().expand(200, 8, 3)
    optimizer = AdaptiveSGD([full], 1e-4)
    feed(optimizer, gradients[:3])
    resumed = AdaptiveSGD([torch.nn.Parameter(full.detach().bfloat16())])
    resumed.load_state_dict(optimizer.state_dict())
    np.testing.assert_allclose(feed(resumed, gradients), feed(optimizer, gradients), atol=0.004)


def test_the_float32_copy_gives_way_to_a_weight_that_was_loaded():
    weight, loaded = orthonormal(8, 3, dtype=torch.bfloat16), orthonormal(8, 3)
    optimizer = AdaptiveSGD([weight], 1e-3)
    feed(optimizer, torch.randn(3, 8, 3))
    weight.data.copy_(loaded)
    np.testing.assert_allclose(feed(optimizer, torch.randn(1, 8, 3))[0], tall(loaded), atol=0.01)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, *HALVES], ids=str)
@pytest.mark.parametrize("shape", [(12, 4), (6, 6), (4, 3, 2, 2)], ids=str)
@pytest.mark.parametrize("pause", [1, 13])
def test_a_saved_state_resumes_exactly(dtype, shape, pause):
    weight, gradients, file = orthonormal(*shape, dtype=dtype), eventful(shape), io.BytesIO()
    optimizer = AdaptiveSGD([weight], 0.03)
    feed(optimizer, gradients[:pause])
    torch.save([weight, optimizer.state_dict()], file)
    twin = copy.deepcopy(optimizer)
    expected = feed(optimizer, gradients[pause:])

    file.seek(0)
    loaded, state = torch.load(file, weights_only=True)
    resumed = AdaptiveSGD([loaded])
    resumed.load_state_dict(state)
    np.testing.assert_array_equal(feed(resumed, gradients[pause:]), expected)
    np.testing.assert_array_equal(feed(twin, gradients[pause:]), expected)


def test_a_usual_step_reads_one_number_back_and_makes_no_tensor_off_the_device():
    class Calls(torch.overrides.TorchFunctionMode):
        names = []

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.names.append(function.__name__)
            return function(*args, **(kwargs or {}))

    weight, gradients = orthonormal(30, 4, dtype=torch.bfloat16), torch.randn(10, 30, 4)
    optimizer = AdaptiveSGD([weight])
    with torch.device("meta"):  # A tensor made without naming its device could not be used.
        feed(optimizer, gradients)
    with Calls():
        optimizer.step()
    reads = {"__float__", "__int__", "__bool__", "item", "tolist", "numpy", "cpu", "linalg_eigh"}
    assert [name for name in Calls.names if name in reads] == ["__float__"]


@pytest.mark.parametrize(
    "layer", [("Linear", 8, 8), ("Linear", 20, 3), ("Conv2d", 3, 4, 3)], ids=str
)
def test_a_weight_that_is_not_orthonormal_is_refused_with_a_cure_that_works(layer):
    weight = getattr(torch.nn, layer[0])(*layer[1:]).weight
    with pytest.raises(ValueError, match=r"not orthonormal.*torch.nn.init.orthogonal_\(weight\)"):
        AdaptiveSGD([weight])
    torch.nn.init.orthogonal_(weight)
    optimizer = AdaptiveSGD([weight])
    torch.nn.init.normal_(weight)
    with pytest.raises(ValueError, match="not orthonormal"):
        feed(optimizer, [torch.ones_like(weight)])


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"params": torch.ones(1)}, r"shape \(1,\) is not a real matrix.*another optimizer"),
        ({"params": torch.eye(2, dtype=torch.cfloat)}, "not a real matrix"),
        ({"params": torch.eye(2) * torch.nan}, "not orthonormal"),
        ({"params": [("rnn.weight", torch.ones(2, 2))]}, "rnn.weight of shape"),
        ({"params": torch.eye(2), "lr": -1}, "lr must be"),
        ({"params": torch.eye(2), "lr": torch.nan}, "lr must be"),
    ],
)
def test_a_bad_group_is_refused_and_not_kept(group, message):
    first = orthonormal(3, 3)
    optimizer = AdaptiveSGD([("first", first) if isinstance(group["params"], list) else first])
    with pytest.raises(ValueError, match=message):
        optimizer.add_param_group(group)
    assert len(optimizer.param_groups) == 1


def test_the_example_learns_the_digits(capsys):
    runpy.run_path(f"{Path(__file__).parents[2]}/examples/orthogonal_rnn.py", run_name="__main__")
    assert "Test accuracy" in capsys.readouterr().out  # It asserts its own figures.


def test_without_pytorch_the_import_names_the_extra():
    missing = mock.patch.dict(sys.modules, torch=None)
    with missing, pytest.raises(ImportError, match=r"pymanopt-stochastic\[torch\]"):
        runpy.run_path(ps.torch.__file__)
