"""On a GPU the optimizer takes the CPU's steps. These tests skip without one."""

import numpy as np
import pytest
import torch
from torch_helpers import TF32_SWITCHES, compiled_and_plain, switched_on

from pymanopt_stochastic.torch import AdaptiveSGD, project_

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA GPU.")

#: Between them they take each method of the retraction.
CASES = [
    ((40, 8), "orthonormal", 0.01),
    ((30, 300), "orthonormal", 0.03),
    ((300, 300), "orthonormal", 0.03),
    ((40, 8), "orthonormal", 0.3),
    ((32, 16, 16), "stacked", 0.03),
    ((20, 9), "unit-norm", 0.03),
    ((20, 9), "unit-columns", 0.03),
]


def run(optimizer, gradients):
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    for gradient in gradients:
        for weight in weights:
            weight.grad = gradient.to(weight)
        optimizer.step()
    return [weight.detach().cpu() for weight in weights]


def error(matrices):
    matrices = matrices.cpu().double()
    return (matrices.mT @ matrices - torch.eye(matrices.shape[-1])).abs().max()


@pytest.mark.parametrize(("shape", "constraint", "lr"), CASES, ids=str)
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_it_takes_the_cpu_s_steps(shape, constraint, lr, dtype):
    start, gradients = torch.randn(shape, dtype=dtype), torch.randn(70, *shape, dtype=dtype)
    expected, found = (
        run(AdaptiveSGD([project_(weight, constraint)], lr, constraint=constraint), gradients)
        for weight in (start.clone(), start.cuda())
    )
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("switch", TF32_SWITCHES)
@pytest.mark.parametrize("shape", [(512, 64), (512, 512), (64, 16, 16)], ids=str)
def test_it_stays_orthonormal_with_tf32_on(shape, switch):
    with switched_on(switch):
        weight = project_(torch.randn(shape, device="cuda"), "stacked")
        assert error(weight) < 5e-6
        run(AdaptiveSGD([weight], constraint="stacked"), torch.randn(20, *shape))
        assert error(weight) < 5e-6
        rows = torch.randn(512, 512, device="cuda")  # The user's own products are still rounded.
        assert (rows @ rows - rows.double() @ rows.double()).abs().max() > 1e-3


@pytest.mark.parametrize(("shape", "constraint", "lr"), CASES, ids=str)
def test_an_ordinary_step_does_not_wait_for_the_gpu(shape, constraint, lr):
    weight = project_(torch.randn(shape, device="cuda"), constraint)
    optimizer = AdaptiveSGD([weight], lr, constraint=constraint)
    run(optimizer, torch.randn(9, *shape))
    torch.cuda.set_sync_debug_mode("error")
    try:
        optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("shape", [(32, 16, 16), (512, 64)], ids=str)
def test_the_compiled_step_is_the_same_with_tf32_on(shape):
    torch.compiler.reset()
    with switched_on("high"):
        compiled, plain = compiled_and_plain(torch.randn(shape, device="cuda"), "stacked")
    torch.testing.assert_close(compiled, plain, atol=1e-3, rtol=0)
    assert error(compiled) < 5e-6


@pytest.mark.parametrize("kernel", [{}, {"foreach": True}, {"fused": True}], ids=str)
def test_a_model_moved_in_mid_run_goes_on_as_before(kernel):
    starts, gradients = project_(torch.randn(2, 8, 3), "stacked"), torch.randn(3, 6, 8, 3)
    paths = []
    for devices in ["cpu"] * 3, ["cpu", "cuda", "cpu"]:
        model = torch.nn.ParameterList(starts.clone())
        groups = [{"params": model[0]}, {"params": model[1], "constraint": None}]
        optimizer = AdaptiveSGD(groups, torch.tensor(0.03), **kernel)
        for device, some in zip(devices, gradients, strict=True):
            model.to(device)
            ends = run(optimizer, some)
        paths.append(ends)
    np.testing.assert_allclose(*paths, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_state_from_the_gpu_resumes_on_the_cpu(dtype):
    weight, gradients = project_(torch.randn(12, 4)).to("cuda", dtype), torch.randn(20, 12, 4)
    optimizer = AdaptiveSGD([weight])
    resumed = AdaptiveSGD(run(optimizer, gradients[:10]))
    resumed.load_state_dict(optimizer.state_dict())
    found, expected = run(resumed, gradients[10:]), run(optimizer, gradients[10:])
    torch.testing.assert_close(found, expected, atol=max(1e-4, torch.finfo(dtype).eps), rtol=0)


def test_autocast_and_a_grad_scaler_find_the_principal_axes():
    rows = (torch.randn(500, 20) * torch.logspace(0, -2, 20)).cuda()
    weight = torch.nn.Parameter(project_(torch.randn(20, 3, device="cuda")))
    optimizer, scaler = AdaptiveSGD([weight], 0.02), torch.amp.GradScaler("cuda")
    for _ in range(300):
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            scaler.scale(-(rows @ weight).square().sum()).backward()
            scaler.step(optimizer)
        scaler.update()
    best = torch.linalg.svdvals(rows)[:3].square().sum().item()
    assert (rows @ weight).square().sum().item() == pytest.approx(best, rel=5e-3)
    assert error(weight.detach()) < 5e-6
