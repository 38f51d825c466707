import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def digits():
    return load_digits().data


@pytest.fixture
def documents(rng):
    """Sparse rows, among them an empty one and a duplicate, with some all-zero columns."""
    dense = rng.standard_normal((120, 70)) * (rng.random((120, 70)) < 0.12) / 3
    dense[3], dense[5], dense[:, 60:] = 0, dense[4], 0
    return sparse.csr_array(dense)


@pytest.fixture
def orthonormal(rng):
    return lambda *shape: np.linalg.qr(rng.standard_normal(shape))[0]


def _cayley(point, vector):
    half = vector - point @ (point.T @ vector) / 2
    skew, one = half @ point.T - point @ half.T, np.eye(len(point))
    return np.linalg.solve(one - skew / 2, (one + skew / 2) @ point)


def _qr(point, vector):
    basis, triangle = np.linalg.qr(point + vector)
    return basis * np.sign(np.diag(triangle))


def _polar(point, vector):
    left, _, right = np.linalg.svd(point + vector, full_matrices=False)
    return left @ right


@pytest.fixture(params=["cayley", "qr", "polar"])
def retraction(request):
    return request.param


@pytest.fixture
def textbook_step(retraction):
    """One step by the textbook's dense formula: the oracle for every fast path."""
    retract = {"cayley": _cayley, "qr": _qr, "polar": _polar}[retraction]

    def step(point, gradient, rate):
        inner = point.T @ gradient
        return retract(point, -rate * (gradient - point @ (inner + inner.T) / 2))

    return step
