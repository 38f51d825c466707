"""Five losses that people put on orthonormal weights, for `torch_peers.py`."""

import copy
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pymanopt_stochastic.torch import project_

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "orthonormal_adapters.py"))


class Task(NamedTuple):
    #: Each a stack of matrices, tall or wide.
    weights: list[Tensor]
    #: What AdamW trains, at 0.01.
    free: list[Tensor]
    batch_loss: Callable[[], Tensor]
    #: On rows that were not trained on.
    final_loss: Callable[[], Tensor]
    steps: int


def quantisation(seed: int) -> Task:
    """Rotate a layer whose inputs have outlying channels, so that both survive 4 bits."""
    scales, layer = torch.randn(64).mul(1.2).exp(), torch.randn(64, 64) / 8
    rotation = nn.Parameter(project_(torch.randn(64, 64)))

    def rounded(rows: Tensor) -> Tensor:
        unit = rows.abs().amax(1, keepdim=True) / 7
        levels = rows / unit
        return unit * (levels + (levels.round() - levels).detach())

    def loss(count: int) -> Tensor:
        rows = torch.randn(count, 64) * scales
        product = rounded(rows @ rotation) @ rounded(layer @ rotation).T
        return (product - rows @ layer.T).square().mean()

    return Task([rotation], [], lambda: loss(128), lambda: loss(10_000), 500)


def on_digits(
    model: nn.Module, weights: list[Tensor], seed: int, steps: int, mirrored: bool = False
) -> Task:
    images, test_images, labels, test_labels = EXAMPLE["digits"](seed)
    if mirrored:
        images, test_images = images.flip(-1), test_images.flip(-1)

    def batch_loss() -> Tensor:
        rows = torch.randint(len(images), (64,))
        return cross_entropy(model(images[rows]), labels[rows])

    free = [p for p in model.parameters() if p.requires_grad and p not in set(weights)]
    return Task(
        weights, free, batch_loss, lambda: cross_entropy(model(test_images), test_labels), steps
    )


@cache
def pretrained(seed: int) -> nn.Module:
    with torch.random.fork_rng():
        return EXAMPLE["pretrained"](*EXAMPLE["digits"](seed)[::2])


def lora(seed: int) -> Task:
    """The example's adapters, on mirrored digits."""
    adapters = EXAMPLE["adapt"](model := copy.deepcopy(pretrained(seed)))
    return on_digits(model, [adapter.down for adapter in adapters], seed, 300, mirrored=True)


class Blocks(nn.Module):
    """Rotates a frozen weight's inputs, eight at a time."""

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__()
        self.blocks = nn.Parameter(torch.eye(8).repeat(columns // 8, 1, 1))

    def forward(self, weight: Tensor) -> Tensor:
        return weight @ torch.block_diag(*self.blocks)


def block_diagonal(seed: int) -> Task:
    """Orthogonal fine-tuning (Qiu et al., 2023) of the same transformer."""
    adapters = EXAMPLE["adapt"](model := copy.deepcopy(pretrained(seed)), Blocks)
    return on_digits(model, [adapter.blocks for adapter in adapters], seed, 300, mirrored=True)


class UnitaryReader(nn.Module):
    """Reads four pixels at a time, with the modReLU of Arjovsky et al. (2016)."""

    def __init__(self, units: int = 32) -> None:
        super().__init__()
        self.entry, self.head = nn.Linear(4, 2 * units), nn.Linear(2 * units, 10)
        self.recurrence = nn.Parameter(project_(torch.randn(units, units, dtype=torch.cfloat)))
        self.bias = nn.Parameter(torch.zeros(units))

    def forward(self, images: Tensor) -> Tensor:
        entries = torch.view_as_complex(self.entry(images.view(-1, 16, 4)).unflatten(-1, (-1, 2)))
        state = torch.zeros_like(entries[:, 0])
        for entry in entries.unbind(1):
            state = entry + state @ self.recurrence
            state = state.sgn() * (state.abs() + self.bias).relu()
        return self.head(torch.view_as_real(state).flatten(1))


def unitary_rnn(seed: int) -> Task:
    return on_digits(model := UnitaryReader(), [model.recurrence], seed, 300)


def noisy_procrustes(seed: int, noise: float = 0.5) -> Task:
    """One row a step, from the identity. The final loss leaves the noise out."""
    target, weight = project_(torch.randn(64, 64)), nn.Parameter(torch.eye(64))
    target[0] *= target.det()

    def batch_loss() -> Tensor:
        row = torch.randn(64)
        return (weight @ row - target @ row - noise * torch.randn(64)).square().mean()

    return Task([weight], [], batch_loss, lambda: (weight - target).square().sum() / 64, 1000)


TASKS = quantisation, lora, block_diagonal, unitary_rnn, noisy_procrustes
