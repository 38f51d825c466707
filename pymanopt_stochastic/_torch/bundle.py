"""Weights of one shape, which step together. Each one's state is a view of the bundle's."""

import warnings
from typing import Any

import torch
from torch import Tensor

from pymanopt_stochastic._stochastic.momentum import WINDOW, Memory, accumulate, next_refresh
from pymanopt_stochastic._torch.constraints import View, check, own_part, whole
from pymanopt_stochastic._torch.precision import FullPrecision, cast_state, precision
from pymanopt_stochastic._torch.step import (
    Counts,
    Inputs,
    Outcome,
    advance,
    choose_q_factor,
    first_state,
)


class Bundle:
    """torch.compile sees only `advance`, so its graphs do not grow with the weights."""

    def __init__(
        self, weights: list[Tensor], states: list[dict[str, Any]], constraint: str
    ) -> None:
        self._weights, self._view = weights, View(weights[0].shape, constraint)
        is_half = weights[0].dtype != precision(weights[0])
        for weight, state in zip(weights, states, strict=True):
            if "velocity" not in state:
                check(weight, constraint)  # It may have been initialised again since it was added.
                first = first_state(self._view.tall(whole(weight)[None])[0])
                state.update(first | _from_release_0_2(state))
            if is_half and "copy" not in state:
                state["copy"] = whole(weight).to(precision(weight))
            elif not is_half:
                state.pop("copy", None)
        stacks = {
            name: torch.stack([cast_state(state[name], weights[0]) for state in states])
            for name in (*Memory._fields, *Counts._fields, *["copy"] * is_half)
        }
        for index, state in enumerate(states):
            state.update((name, stack[index]) for name, stack in stacks.items())
        self.memory = Memory(*(stacks[name] for name in Memory._fields))
        self.counts = Counts(*(stacks[name] for name in Counts._fields))
        #: Half-precision weights in float32, where small steps add up.
        self._copies = stacks.get("copy")
        self._marks = [state["axes"] for state in states]
        #: For each weight: the gradients until it may be due a refresh, and the skips told of.
        self._waits, self._told = [0] * len(weights), self.counts.skipped.flatten().tolist()
        self._all = torch.ones_like(self.counts.step, dtype=torch.bool)
        self.precision = FullPrecision(weights[0].device)

    def serves(self, states: list[dict[str, Any]]) -> bool:
        """Whether these are still its weights' states, and not ones loaded or moved since."""
        return [id(state.get("axes")) for state in states] == list(map(id, self._marks))

    @torch.compiler.disable
    def begin(self, group: dict[str, Any]) -> Inputs | None:
        """The inputs of an ordinary step. One that may refresh the axes is taken here instead."""
        given = [weight.grad for weight in self._weights]
        self._waits = [n - (g is not None) for n, g in zip(self._waits, given, strict=True)]
        wait = min(n for n, g in zip(self._waits, given, strict=True) if g is not None)
        point, rate = self._points(), float(group["lr"])
        gradient, is_present = self._gradients(given)
        if group["maximize"]:
            gradient = -gradient
        number = self.counts.level.new_full
        settings = number((), float(group["betas"][0])), number((), rate)
        q_factor = choose_q_factor(point, rate)
        inputs = Inputs(point, gradient, is_present, *settings, q_factor, wait < WINDOW)
        if wait > 0:
            return inputs
        self.finish(inputs, advance(self.memory, self.counts, inputs, self._due))
        return None

    @torch.compiler.disable
    def finish(self, inputs: Inputs, outcome: Outcome) -> None:
        """Write the new state, and hand the new points to their weights."""
        point, memory, counts, sample = outcome
        if sample and inputs.may_be_in_window:
            memory = accumulate(memory, sample)
        for old, new in zip((*self.memory, *self.counts), (*memory, *counts), strict=True):
            if new is not old:
                old.copy_(new)
        values = self._view.back(point)
        if self._copies is not None:
            self._copies.copy_(values)
        for weight, value in zip(self._weights, values.unbind(), strict=True):
            if weight.grad is not None:  # Another loss may yet need this one as it is.
                weight.copy_(own_part(value, weight))

    def _points(self) -> Tensor:
        values = _stacked(self._weights)
        if self._copies is not None:  # Entries set from outside, as by a checkpoint, prevail.
            values = torch.where(self._copies.to(values.dtype) == values, self._copies, values)
        return self._view.tall(values)

    def _gradients(self, given: list[Any]) -> tuple[Tensor, Tensor]:
        """With zeros where there is none, and for each weight whether there is one."""
        is_present = self._all.clone() if any(g is None for g in given) else self._all
        for index in (index for index, gradient in enumerate(given) if gradient is None):
            given[index], is_present[index] = torch.zeros_like(self._weights[index]), False
        return self._view.tall(_stacked(given)), is_present

    def _due(self, counts: Counts, moves: Tensor) -> list[int]:
        """The one place that reads from the device. A skipped step can only delay a refresh."""
        columns, facts = self.memory.axes.shape[-1], [counts.step, moves, counts.skipped]
        steps, moved, skipped = torch.stack(facts).flatten(1).tolist()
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
        return due if columns > 1 else []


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
