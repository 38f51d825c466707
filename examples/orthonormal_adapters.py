"""A small transformer learns the digits. Adapters then fine-tune it for digits seen in a mirror.

Each adapter adds `up @ down` to a frozen weight, as LoRA does. The rows of `down` stay orthonormal,
and `up` is free. One optimizer trains both.
"""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.nn.utils.parametrize import register_parametrization

from pymanopt_stochastic.torch import AdaptiveSGD, project_

WIDTH, RANK, STEPS, BATCH_SIZE = 32, 4, 300, 64


class Transformer(nn.Module):
    """Each row of an image is a token."""

    def __init__(self):
        super().__init__()
        self.entry, self.head = nn.Linear(8, WIDTH), nn.Linear(WIDTH, 10)
        self.places = nn.Parameter(torch.randn(8, WIDTH) / 3)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0, batch_first=True)
            for _ in range(2)
        )

    def forward(self, images):
        tokens = self.entry(images) + self.places
        for layer in self.layers:
            tokens = layer(tokens)
        return self.head(tokens.mean(1))


class Adapter(nn.Module):
    def __init__(self, rows, columns):
        super().__init__()
        self.down = nn.Parameter(project_(torch.randn(RANK, columns)))
        self.up = nn.Parameter(torch.zeros(rows, RANK))

    def forward(self, weight):
        return weight + self.up @ self.down


def adapt(model, kind=Adapter):
    """Freeze the model, give its layers' linear weights adapters, and return those."""
    model.requires_grad_(False)
    linears = [module for module in model.layers.modules() if isinstance(module, nn.Linear)]
    adapters = [kind(*linear.weight.shape) for linear in linears]
    for linear, adapter in zip(linears, adapters, strict=True):
        register_parametrization(linear, "weight", adapter)
    return adapters


def train(model, optimizer, images, labels):
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [group["lr"] for group in optimizer.param_groups], STEPS
    )
    for rows in torch.randint(len(images), (STEPS, BATCH_SIZE)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
        optimizer.step()
        scheduler.step()


def digits(seed):
    """Training images, test images, training labels and test labels."""
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    images = pixels.float().view(-1, 8, 8) / 16
    return train_test_split(images, labels, test_size=1 / 3, random_state=seed)


def pretrained(images, labels):
    model = Transformer()
    train(model, torch.optim.AdamW(model.parameters(), 0.01), images, labels)
    return model


if __name__ == "__main__":
    torch.manual_seed(0)
    images, test_images, labels, test_labels = digits(seed=0)
    model = pretrained(images, labels)

    def accuracy():
        return (model(test_images.flip(-1)).argmax(1) == test_labels).float().mean()

    before, adapters = accuracy(), adapt(model)
    optimizer = AdaptiveSGD(
        [
            {"params": [adapter.down for adapter in adapters]},
            {"params": [adapter.up for adapter in adapters], "constraint": None, "lr": 0.03},
        ]
    )
    train(model, optimizer, images.flip(-1), labels)

    error = max((each.down @ each.down.T - torch.eye(RANK)).abs().max() for each in adapters)
    print(
        f"On mirrored digits the adapters take the accuracy from {before:.1%} to {accuracy():.1%}."
    )
    print(f"They are orthonormal to {error:.0e}.")
    assert accuracy() > max(0.9, before)
    assert error < 1e-5
