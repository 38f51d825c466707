"""An RNN reads the digits two pixels at a time. Its recurrence stays orthogonal, in PyTorch."""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.optim.lr_scheduler import CosineAnnealingLR

from pymanopt_stochastic.torch import AdaptiveSGD

STEPS, BATCH_SIZE = 1000, 64


class Reader(nn.Module):
    def __init__(self, units=64):
        super().__init__()
        self.entry = nn.Linear(2, units)
        self.recurrence = nn.Linear(units, units, bias=False)
        self.head = nn.Linear(units, 10)
        nn.init.orthogonal_(self.recurrence.weight)

    def forward(self, images):
        first, *rest = self.entry(images.view(-1, 32, 2)).unbind(1)
        state = first.tanh()
        for pixels in rest:
            state = torch.tanh(pixels + self.recurrence(state))
        return self.head(state)

    def free_parameters(self):
        return [*self.entry.parameters(), *self.head.parameters()]


def digits(seed):
    """Training images, test images, training labels and test labels."""
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    return train_test_split(pixels.float() / 16, labels, test_size=1 / 3, random_state=seed)


if __name__ == "__main__":
    torch.manual_seed(0)
    images, test_images, labels, test_labels = digits(seed=0)
    model = Reader()
    weight = model.recurrence.weight
    free = {"params": model.free_parameters(), "constraint": None, "lr": 0.01}
    optimizer = AdaptiveSGD([{"params": [weight]}, free])
    scheduler = CosineAnnealingLR(optimizer, STEPS)

    for rows in torch.randint(len(images), (STEPS, BATCH_SIZE)):
        model.zero_grad()
        nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
        optimizer.step()
        scheduler.step()

    accuracy = (model(test_images).argmax(1) == test_labels).float().mean()
    error = (weight.T @ weight - torch.eye(len(weight))).abs().max()
    print(f"Test accuracy {accuracy:.1%}. The recurrence is orthogonal to {error:.0e}.")
    assert accuracy > 0.93
    assert error < 1e-5
