"""Weights of one shape, which step together. Each one's state is a view of the bundle's."""

import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pymanopt_stochastic._stochastic.momentum import WINDOW, next_refresh
from pymanopt_stochastic._torch import rule
from pymanopt_stochastic._torch.constraints import View, check, own_part, whole
from pymanopt_stochastic._torch.precision import cast_state, precision
from pymanopt_stochastic._torch.retraction import Retraction, choose_retraction


class Inputs(NamedTuple):
    """What a step needs beside the state. The settings are tensors, so they compile only once."""

    point: Tensor
    gradient: Tensor
    #: For each weight, whether it has a gradient.
    is_present: Tensor
    momentum: Tensor
    rate: Tensor
    retract: Retraction
    #: Whether H may want this step's sample.
    wants_sample: bool


class Outcome(NamedTuple):
    point: Tensor
    sample: rule.Sample | None
    #: The parts of the state that are still to be written, by name.
    changes: dict[str, Tensor]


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
                first = rule.first_state(self._view.tall(whole(weight)[None])[0])
                state.update(first._asdict() | _from_release_0_2(state))
            if is_half and "copy" not in state:
                state["copy"] = whole(weight).to(precision(weight))
            elif not is_half:
                state.pop("copy", None)
        names = *rule.State._fields, *["copy"] * is_half
        stacks = [
            torch.stack([cast_state(state[name], weights[0]) for state in states]) for name in names
        ]
        for index, state in enumerate(states):
            state.update((name, stack[index]) for name, stack in zip(names, stacks, strict=True))
        self.state = rule.State(*stacks[: len(rule.State._fields)])
        #: Half-precision weights in float32, where small steps add up.
        self._copies = stacks[-1] if is_half else None
        self._marks = [state["axes"] for state in states]
        #: For each weight: the gradients until it may be due a refresh, and the skips told of.
        self._waits, self._told = [0] * len(weights), self.state.skipped.flatten().tolist()
        self.device, self._all = weights[0].device, torch.ones_like(self.state.step, dtype=bool)
        #: The least wait among those that have a gradient now.
        self._wait = 0

    def serves(self, states: list[dict[str, Any]]) -> bool:
        """Whether these are still its weights' states, and not ones loaded or moved since."""
        return [id(state.get("axes")) for state in states] == list(map(id, self._marks))

    @torch.compiler.disable
    def begin(self, group: dict[str, Any]) -> Inputs | None:
        """The inputs of an ordinary step. One that may refresh the axes is taken here instead."""
        inputs = self._gather(group)
        if self._wait > 0:
            return inputs
        self._scatter(self._step_with_refresh(inputs))
        return None

    @torch.compiler.disable
    def finish(self, outcome: Outcome) -> None:
        for name, value in outcome.changes.items():
            getattr(self.state, name).copy_(value)
        if outcome.sample is not None and self._wait < WINDOW:
            with torch.inference_mode():
                rule.accumulate(self.state, outcome.sample)
        self._scatter(outcome.point)

    def _gather(self, group: dict[str, Any]) -> Inputs:
        values = _stacked(self._weights)
        if self._copies is not None:  # Entries set from outside, as by a checkpoint, prevail.
            values = torch.where(self._copies.to(values.dtype) == values, self._copies, values)
        given = [weight.grad for weight in self._weights]
        self._waits = [n - (g is not None) for n, g in zip(self._waits, given, strict=True)]
        self._wait = min(n for n, g in zip(self._waits, given, strict=True) if g is not None)
        is_present = self._all.clone() if any(g is None for g in given) else self._all
        for index in (index for index, gradient in enumerate(given) if gradient is None):
            given[index], is_present[index] = torch.zeros_like(self._weights[index]), False
        gradient = self._view.tall(_stacked(given))
        if group["maximize"]:
            gradient = -gradient
        point, number = self._view.tall(values), self.state.level.new_full
        momentum, rate = float(group["betas"][0]), float(group["lr"])
        settings = number((), momentum), number((), rate), choose_retraction(point, rate)
        return Inputs(point, gradient, is_present, *settings, self._wait < WINDOW)

    @torch.inference_mode()
    def _step_with_refresh(self, inputs: Inputs) -> Tensor:
        point, gradient, is_present, momentum, rate, retract, _ = inputs
        state, turned = self.state, point @ self.state.axes
        ahead, moves, sample = rule.observe(state, turned, gradient, is_present, momentum, True)
        assert sample is not None
        rule.accumulate(state, sample)
        if due := self._due(moves):
            rule.refresh(state, ahead, due)
        return rule.move(state, point, point @ state.axes, ahead, moves, rate, retract)

    def _due(self, moves: Tensor) -> list[int]:
        """The one place that reads from the device. A skipped step can only delay a refresh."""
        state, columns = self.state, self.state.axes.shape[-1]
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
        return due if columns > 1 else []

    def _scatter(self, point: Tensor) -> None:
        values = self._view.back(point)
        if self._copies is not None:
            self._copies.copy_(values)
        for weight, value in zip(self._weights, values.unbind(), strict=True):
            if weight.grad is not None:  # Another loss may yet need this one as it is.
                weight.copy_(own_part(value, weight))


def advance(state: rule.State, inputs: Inputs) -> Outcome:
    """The arithmetic of an ordinary step, which is all that torch.compile is given."""
    if not torch.compiler.is_compiling():
        with torch.inference_mode():  # It makes each of the many small calls cheaper.
            return Outcome(*_advance_(state, inputs, inputs.wants_sample), {})
    # Inductor's loop fusion on the CPU fails on some graphs that write to their inputs, so this
    # one works on copies. It always makes the sample, or a second graph would be compiled.
    changing = [name for name in state._fields if name not in ("axes", "mean")]
    copies = {name: getattr(state, name).clone() for name in changing}
    return Outcome(*_advance_(state._replace(**copies), inputs, True), copies)


def _advance_(
    state: rule.State, inputs: Inputs, wants_sample: bool
) -> tuple[Tensor, rule.Sample | None]:
    turned = inputs.point @ state.axes
    ahead, moves, sample = rule.observe(
        state, turned, inputs.gradient, inputs.is_present, inputs.momentum, wants_sample
    )
    return rule.move(state, inputs.point, turned, ahead, moves, inputs.rate, inputs.retract), sample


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
