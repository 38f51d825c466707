"""Weights of one shape, which step together. Each one's state is a view of the bundle's."""

import warnings
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from pymanopt_stochastic._manifolds.momentum import WINDOW, next_refresh
from pymanopt_stochastic._torch import rule
from pymanopt_stochastic._torch.constraints import View, check, own_part, precision, whole
from pymanopt_stochastic._torch.retraction import choose_retraction


class Bundle:
    """torch.compile sees only the arithmetic, so its graphs do not grow with the weights."""

    def __init__(
        self, weights: list[Tensor], states: list[dict[str, Any]], constraint: str
    ) -> None:
        self._weights, self._view = weights, View(weights[0].shape, constraint)
        is_half = weights[0].dtype != precision(weights[0])
        for weight, state in zip(weights, states, strict=True):
            if "velocity" not in state:
                check(weight, constraint)  # It may have been initialised again since it was added.
                first = rule.first_state(self._view.tall(whole(weight)[None])[0])
                state.update(first._asdict() | _from_release_0_2(state))
            if is_half and "copy" not in state:
                state["copy"] = whole(weight).to(precision(weight))
        names = *rule.State._fields, *["copy"] * is_half
        stacks = [
            torch.stack([state[name].to(weights[0].device) for state in states]) for name in names
        ]
        for index, state in enumerate(states):
            state.update((name, stack[index]) for name, stack in zip(names, stacks, strict=True))
        self._state = rule.State(*stacks[: len(rule.State._fields)])
        #: Half-precision weights in float32, where small steps add up.
        self._copies = stacks[-1] if is_half else None
        self._marks = [state["axes"] for state in states]
        #: For each weight: the gradients until it may be due a refresh, and the skips told of.
        self._waits, self._told = [0] * len(weights), self._state.skipped.flatten().tolist()
        #: The least wait among those that have a gradient now.
        self._wait = 0

    def serves(self, states: list[dict[str, Any]]) -> bool:
        """Whether these are still its weights' states, and not ones loaded or moved since."""
        return [id(state.get("axes")) for state in states] == list(map(id, self._marks))

    def step(self, group: dict[str, Any]) -> None:
        point, gradient, is_present, momentum, rate, retract, is_near = self._gather(group)
        state = self._state
        # Inference mode makes each of the many small calls cheaper.
        with nullcontext() if torch.compiler.is_compiling() else torch.inference_mode():
            turned = point @ state.axes
            ahead, moves = rule.observe(state, turned, gradient, is_present, momentum, is_near)
            turned = self._refreshed(point, turned, ahead, moves)
            point = rule.move(state, point, turned, ahead, moves, rate, retract)
        self._scatter(point)

    @torch.compiler.disable
    def _gather(self, group: dict[str, Any]) -> tuple[Any, ...]:
        values = _stacked(self._weights)
        if self._copies is not None:  # Entries set from outside, as by a checkpoint, prevail.
            values = torch.where(self._copies.to(values.dtype) == values, self._copies, values)
        given = [weight.grad for weight in self._weights]
        self._waits = [n - (g is not None) for n, g in zip(self._waits, given, strict=True)]
        self._wait = min(n for n, g in zip(self._waits, given, strict=True) if g is not None)
        is_present = torch.ones_like(self._state.step, dtype=torch.bool)
        for index in (index for index, gradient in enumerate(given) if gradient is None):
            given[index], is_present[index] = torch.zeros_like(self._weights[index]), False
        gradient = self._view.tall(_stacked(given))
        if group["maximize"]:
            gradient = -gradient
        point, number = self._view.tall(values), self._state.level.new_full
        momentum, rate = number((), group["betas"][0]), number((), group["lr"])
        retract, is_near = choose_retraction(point, float(group["lr"])), self._wait < WINDOW
        return point, gradient, is_present, momentum, rate, retract, is_near

    @torch.compiler.disable
    def _refreshed(self, point: Tensor, turned: Tensor, ahead: Tensor, moves: Tensor) -> Tensor:
        """The one place that reads from the device. A skipped step can only delay a refresh."""
        if self._wait > 0:
            return turned
        state, columns = self._state, point.shape[-1]
        steps, moved, skipped = torch.stack([state.step, moves, state.skipped]).flatten(1).tolist()
        self._waits = [next_refresh(count + 1, columns) - count for count in steps]
        if more := [index for index, count in enumerate(skipped) if count > self._told[index]]:
            self._told = skipped
            check(self._weights[more[0]], self._view.constraint)
            warnings.warn(
                f"A weight of shape {tuple(self._view.shape)} has skipped {skipped[more[0]]} "
                "step(s) so far, as for a NaN or infinite gradient. See optimizer.skipped_steps.",
                stacklevel=1,
            )
        due = [i for i, n in enumerate(steps) if moved[i] and n == next_refresh(n, columns)]
        if not due or columns == 1:
            return turned
        rule.refresh(state, ahead, due)
        return point @ state.axes

    @torch.compiler.disable
    def _scatter(self, point: Tensor) -> None:
        values = self._view.back(point)
        if self._copies is not None:
            self._copies.copy_(values)
        for weight, value in zip(self._weights, values, strict=True):
            if weight.grad is not None:  # Another loss may yet need this one as it is.
                weight.copy_(own_part(value, weight))


def _stacked(tensors: list[Any]) -> Tensor:
    return torch.stack(list(map(whole, tensors))) if tensors[1:] else whole(tensors[0])[None]


def _from_release_0_2(state: dict[str, Any]) -> dict[str, Tensor]:
    """Its H carries over. It had no velocity, so that begins at rest."""
    if not state.get("step"):
        return {}
    roots, mean = state["roots"][None, None], state["mean"][:1]
    unit = roots.max()
    return {
        "axes": state["axes"][None],
        "mean": mean,
        "roots": roots,
        "ratios": state["ratios"][None, None],
        "square": torch.ones_like(roots[..., :1]),
        "level": unit * (roots / unit).norm(dim=-1, keepdim=True),
        "step": torch.full_like(roots[..., :1], state["step"], dtype=torch.long),
    }
