import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt import manifolds
from scipy import sparse
from sklearn.datasets import load_digits

from pymanopt_stochastic import ComplexStiefel, StochasticProblem
from pymanopt_stochastic._geometry.trees import leaves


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


@pytest.fixture
def plain():
    """Builds a Pymanopt problem: by autograd, or by NumPy if a derivative is given."""

    def build(manifold, cost, preconditioner=None, **derivatives):
        backend = pymanopt.function.numpy if derivatives else pymanopt.function.autograd
        functions = {name: backend(manifold)(f) for name, f in derivatives.items()}
        return pymanopt.Problem(
            manifold, backend(manifold)(cost), **functions, preconditioner=preconditioner
        )

    return build


MANIFOLDS = [
    manifolds.ComplexCircle(3),
    manifolds.ComplexEuclidean(3),
    manifolds.ComplexGrassmann(4, 2),
    ComplexStiefel(4, 2),
    manifolds.Elliptope(4, 2),
    manifolds.Euclidean(2, 3),
    manifolds.FixedRankEmbedded(5, 4, 2),
    manifolds.Grassmann(5, 2),
    manifolds.Grassmann(4, 2, k=2),
    manifolds.HermitianPositiveDefinite(3),
    manifolds.Oblique(3, 2),
    manifolds.PoincareBall(3),
    manifolds.Positive(2, 2),
    manifolds.PSDFixedRank(4, 2),
    manifolds.PSDFixedRankComplex(4, 2),
    manifolds.SkewSymmetric(3),
    manifolds.SpecialHermitianPositiveDefinite(3),
    manifolds.SpecialOrthogonalGroup(3),
    manifolds.Sphere(4),
    manifolds.SphereSubspaceComplementIntersection(np.eye(4, 1)),
    manifolds.SphereSubspaceIntersection(np.eye(4, 3)),
    manifolds.Stiefel(4, 2, k=3),
    manifolds.Symmetric(3),
    manifolds.SymmetricPositiveDefinite(3),
    manifolds.UnitaryGroup(3),
    manifolds.Product(
        [manifolds.Sphere(3), manifolds.FixedRankEmbedded(4, 3, 1), manifolds.Stiefel(3, 2)]
    ),
]


@pytest.fixture(params=MANIFOLDS, ids=lambda manifold: type(manifold).__name__)
def any_manifold(request):
    return request.param


@pytest.fixture
def embed():
    """A point as one vector, which is the same for points that stand for the same thing."""

    def as_vector(manifold, *parts):
        parts, pieces = list(parts), []
        for factor in getattr(manifold, "manifolds", [manifold]):
            x = parts.pop(0)
            if isinstance(factor, manifolds.FixedRankEmbedded):
                x = (x * parts.pop(0)) @ parts.pop(0)
            elif any(name in type(factor).__name__ for name in ("Grassmann", "PSD", "Elliptope")):
                x = x @ anp.conj(anp.swapaxes(x, -1, -2))
            pieces.append(anp.ravel(x))
        return anp.concatenate(pieces)

    return as_vector


@pytest.fixture
def nearest_point_problem(rng, embed):
    """Builds the problem of coming as near as possible to noisy copies of a point, and a start."""

    def build(manifold):
        def cost(*arguments):
            difference = embed(manifold, *arguments[:-1]) - arguments[-1]
            return anp.sum(anp.real(difference * anp.conj(difference))) / len(difference)

        np.random.seed(1)
        goal, start = embed(manifold, *leaves(manifold.random_point())), manifold.random_point()
        data = goal + 0.05 * rng.standard_normal((128, len(goal)))
        return StochasticProblem(manifold, cost, data), start

    return build
