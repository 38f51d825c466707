import numpy as np
import pytest


@pytest.fixture
def shifted():
    """X, y and sample_domain: three classes, a moved target, and the domains' rows interleaved."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    sample_domain = rng.choice([0, 1, -1, -2], size=90)
    X = 2.5 * np.eye(16)[y] + rng.normal(size=(90, 16)) * np.linspace(1.5, 0.5, 16)
    X[sample_domain < 0] += rng.normal(size=16)
    return X * (rng.random(X.shape) < 0.8), y, sample_domain
