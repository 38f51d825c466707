"""The step of a group without a constraint, which is PyTorch's own."""

from typing import Any

import torch
from torch.optim.adamw import adamw


@torch.compiler.disable  # Traced, it would be compiled anew whenever a gradient is replaced.
def adamw_step(group: dict[str, Any], all_states: dict[torch.Tensor, Any]) -> None:
    weights = [weight for weight in group["params"] if weight.grad is not None]
    names = ["exp_avg", "exp_avg_sq", *["max_exp_avg_sq"] * bool(group["amsgrad"])]
    _begin(weights, names, group, all_states)
    states = [all_states[weight] for weight in weights]
    adamw(
        weights,
        [weight.grad for weight in weights],
        [state["exp_avg"] for state in states],
        [state["exp_avg_sq"] for state in states],
        [state["max_exp_avg_sq"] for state in states if group["amsgrad"]],
        [state["step"] for state in states],
        foreach=group.get("foreach"),
        fused=group.get("fused"),
        capturable=group.get("capturable", False),
        has_complex=any(weight.is_complex() for weight in weights),
        beta1=group["betas"][0],
        beta2=group["betas"][1],
        **{name: group[name] for name in ("amsgrad", "lr", "weight_decay", "eps", "maximize")},
    )


def _begin(
    weights: list[torch.Tensor], names: list[str], group: dict[str, Any], states: dict[Any, Any]
) -> None:
    for weight in weights:
        if weight.grad is not None and weight.grad.is_sparse:
            raise ValueError("AdamW's step takes no sparse gradient. Give the layer sparse=False.")
        if not states[weight]:
            device = weight.device if group.get("fused") or group.get("capturable") else "cpu"
            states[weight]["step"] = torch.zeros((), dtype=torch.float32, device=device)
            states[weight].update((name, torch.zeros_like(weight)) for name in names)
