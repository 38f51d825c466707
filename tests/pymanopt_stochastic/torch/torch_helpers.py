import numpy as np
import torch

HALVES = [torch.float16, torch.bfloat16]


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
    """Step the optimizer's first weight along each gradient, and return its path."""
    weight, path = optimizer.param_groups[0]["params"][0], []
    for gradient in gradients:
        weight.grad = gradient.to(weight.dtype)
        optimizer.step()
        if scheduler:
            scheduler.step()
        path.append(tall(weight))
    return np.array(path)


def eventful(shape):
    """Gradients with zeros at the start and later, and a jump."""
    gradients = torch.randn(40, *shape, dtype=torch.float64)
    gradients[[0, 1, 13, 18]] = 0
    gradients[22:] *= 30
    return gradients
