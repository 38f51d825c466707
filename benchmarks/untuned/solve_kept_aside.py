"""Six problems that had no say in `solve` or its constants. Do not tune on them."""

import math
from typing import Any

import autograd.numpy as anp
import distances
import numpy as np
from case import Case, Problems, Truth
from pieces import complex_normal, orthonormal, unit_columns, with_euclidean
from pymanopt.manifolds import Grassmann, Product, SpecialOrthogonalGroup, Stiefel
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from scipy.special import expit
from scipy.stats import wishart

from pymanopt_stochastic import ComplexStiefel


def problems() -> Problems:
    """Each problem as a function of a seed."""
    return {
        "camera-pose": camera_pose,
        "receptive-fields": receptive_fields,
        "triplets": triplets,
        "quantum-channel": quantum_channel,
        "common-components": common_components,
        "tucker": tucker,
    }


def camera_pose(seed: int) -> Case:
    """A camera's rotation and position, from noisy bearings of 100,000 known landmarks.

    They fill a narrow field of view, so a turn and a sideways shift look much alike.
    """
    rng, count = np.random.default_rng(seed), 100_000
    rotation, start = Rotation.from_quat(rng.standard_normal((2, 4))).as_matrix()
    shift = np.array([0.5, -0.3, 8])
    landmarks = rng.uniform(-1, 1, (count, 3)) * [2, 1.5, 1]

    def directions(vectors: Any) -> tuple[Any, Any]:
        lengths = anp.sqrt(vectors**2 @ np.ones((3, 1)))
        return vectors / lengths, lengths

    def cost(rotation: Any, shift: Any, batch: tuple[np.ndarray, np.ndarray]) -> Any:
        landmarks, bearings = batch
        rays, _ = directions(landmarks @ rotation + shift)
        return anp.sum((rays - bearings) ** 2) / len(rays)

    def gradient(rotation: np.ndarray, shift: np.ndarray, batch: Any) -> list[np.ndarray]:
        landmarks, bearings = batch
        rays, ranges = directions(landmarks @ rotation + shift)
        cosines = np.einsum("ij,ij->i", rays, bearings)[:, None]
        slopes = (cosines * rays - bearings) * (2 / len(rays) / ranges)
        return [landmarks.T @ slopes, np.einsum("ij->j", slopes)]

    def separation(point: list[np.ndarray], minimum: list[np.ndarray]) -> float:
        turn = distances.arc(point[0], minimum[0])
        return math.hypot(turn, distances.relative(point[1], minimum[1]))

    rays, _ = directions(landmarks @ rotation + shift)
    bearings, _ = directions(rays + 0.002 * rng.standard_normal((count, 3)))
    return Case(
        with_euclidean(SpecialOrthogonalGroup(3), shift),
        [start, np.array([0.0, 0, 5])],
        (landmarks, bearings),
        cost,
        gradient,
        Truth([rotation, shift], separation, is_exact=False, is_only=False),
    )


def receptive_fields(seed: int) -> Case:
    """A neuron's 4 orthonormal filters and their biases, from its spikes under white noise.

    A row is one of 25,000 frames of 36 pixels. Its count of spikes is Poisson, at a rate that sums
    the filters' softly rectified outputs.
    """
    rng, count, size, gain = np.random.default_rng(seed), 25_000, 36, 2
    filters, biases = orthonormal(rng, size, 4), np.linspace(0, -1.5, 4)
    frames = rng.standard_normal((count, size))

    def forward(projected: Any, biases: Any) -> tuple[Any, Any]:
        odds = anp.exp(gain * projected + biases)
        return odds, anp.log1p(odds) @ np.ones(4)

    def loss(projected: Any, biases: Any, spikes: np.ndarray) -> Any:
        _, rates = forward(projected, biases)
        return anp.mean(rates - spikes * anp.log(rates))

    def gradient(projected: np.ndarray, biases: np.ndarray, spikes: np.ndarray) -> list[np.ndarray]:
        odds, rates = forward(projected, biases)
        slopes = odds / (1 + odds) * ((1 - spikes / rates) / len(spikes))[:, None]
        return [gain * slopes, np.einsum("ij->j", slopes)]

    def separation(point: list[np.ndarray], minimum: list[np.ndarray]) -> float:
        order = linear_sum_assignment(point[0].T @ minimum[0], maximize=True)[1]
        turn = distances.arc(point[0], minimum[0][:, order])
        return math.hypot(turn, distances.relative(point[1], minimum[1][order]))

    spikes = rng.poisson(forward(frames @ filters, biases)[1]).astype(float)
    return Case(
        with_euclidean(Stiefel(size, 4), biases),
        [orthonormal(rng, size, 4), np.zeros(4)],
        (frames, spikes),
        loss,
        gradient,
        Truth([filters, biases], separation, is_exact=False, is_only=False),
        is_projection=True,
    )


def triplets(seed: int) -> Case:
    """The subspace, 5 of 40, whose distances best explain 10,000 noisy judgements of likeness.

    A row has an item's offsets from the one judged nearer and the one judged farther. The loss is
    logistic, and the features' spreads run from 3 down to 0.3.
    """
    rng, count, size = np.random.default_rng(seed), 10_000, 40
    truth = orthonormal(rng, size, 5)
    items, *others = rng.standard_normal((3, count, size)) * np.geomspace(3, 0.3, size)
    offsets = np.stack(others) - items

    def forward(basis: Any, batch: Any) -> tuple[Any, Any, Any]:
        near, far = batch[0] @ basis, batch[1] @ basis
        return near, far, (near**2 - far**2) @ np.full(5, 1 / 5)

    def cost(basis: Any, batch: tuple[np.ndarray, np.ndarray]) -> Any:
        return anp.mean(anp.logaddexp(0, forward(basis, batch)[2]))

    def gradient(basis: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        near, far, excess = forward(basis, batch)
        slopes = expit(excess)[:, None] * (2 / 5 / len(excess))
        return batch[0].T @ (slopes * near) - batch[1].T @ (slopes * far)

    is_swapped = rng.random(count) < expit(forward(truth, offsets)[2])
    return Case(
        Grassmann(size, 5),
        orthonormal(rng, size, 5),
        tuple(np.where(is_swapped[:, None], offsets[::-1], offsets)),
        cost,
        gradient,
        Truth(truth, distances.up_to_basis, is_exact=False, is_only=False),
    )


def quantum_channel(seed: int) -> Case:
    """The 3 Kraus operators of a noisy gate on two qubits, stacked, by process tomography.

    A row is one of 10,000 experiments: a state is prepared, and another is found in some share of
    1,000 shots. The operators' weights are 90%, 8% and 2%.
    """
    rng, count, size, rank, shots = np.random.default_rng(seed), 10_000, 4, 3, 1000
    gates = distances.polar(complex_normal(rng, rank, size, size))
    truth = (np.sqrt([0.9, 0.08, 0.02])[:, None, None] * gates).reshape(-1, size)
    prepared, found = (unit_columns(complex_normal(rng, size, count)).T for _ in range(2))
    probes = (found.conj()[:, :, None] * prepared[:, None]).reshape(count, -1)

    def forward(kraus: Any, probes: np.ndarray) -> tuple[Any, Any]:
        amplitudes = probes @ anp.reshape(kraus, (rank, -1)).T
        return amplitudes, (anp.real(amplitudes) ** 2 + anp.imag(amplitudes) ** 2) @ np.ones(rank)

    def cost(kraus: Any, batch: tuple[np.ndarray, np.ndarray]) -> Any:
        probes, shares = batch
        return anp.mean((forward(kraus, probes)[1] - shares) ** 2)

    def gradient(kraus: np.ndarray, batch: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        probes, shares = batch
        amplitudes, chances = forward(kraus, probes)
        slopes = amplitudes.T.conj() * ((chances - shares) * (4 / len(shares)))
        return (slopes @ probes).conj().reshape(kraus.shape)

    def separation(kraus: np.ndarray, minimum: np.ndarray) -> float:
        """Any unitary mixture of the operators is the same channel."""
        ours, theirs = kraus.reshape(rank, -1), minimum.reshape(rank, -1)
        mixed = distances.polar(ours @ theirs.conj().T) @ theirs
        return distances.arc(kraus, mixed.reshape(kraus.shape))

    return Case(
        ComplexStiefel(rank * size, size),
        distances.polar(complex_normal(rng, rank * size, size)),
        (probes, rng.binomial(shots, forward(truth, probes)[1]) / shots),
        cost,
        gradient,
        Truth(truth, separation, is_exact=False, is_only=False),
    )


def common_components(seed: int) -> Case:
    """Flury's common principal components of 12 covariances in 40 dimensions. It has no rows.

    This is joint diagonalization by likelihood. The variances run from about 100 down to 1, and
    differ from group to group.
    """
    rng, groups, size, freedom = np.random.default_rng(seed), 12, 40, 2000
    truth = orthonormal(rng, size, size)
    variances = np.geomspace(100, 1, size) * rng.lognormal(0, 0.5, (groups, size))
    covariances = np.stack(
        [wishart.rvs(freedom, truth * v @ truth.T / freedom, random_state=rng) for v in variances]
    )

    def forward(axes: Any) -> tuple[Any, Any]:
        images = covariances @ axes
        return images, anp.sum(images * axes, axis=1)

    def gradient(axes: np.ndarray) -> np.ndarray:
        images, variances = forward(axes)
        return np.einsum("gij,gj->ij", images, 2 / variances)

    return Case(
        Stiefel(size, size),
        orthonormal(rng, size, size),
        data=None,
        cost=lambda axes: anp.sum(anp.log(forward(axes)[1])),
        gradient=gradient,
        truth=Truth(truth, distances.up_to_signs_and_order, is_exact=False, is_only=False),
    )


def tucker(seed: int) -> Case:
    """The best approximation of ranks 6, 5 and 4 to a noisy 100 by 80 by 60 tensor. It has no rows.

    The cost is minus the squared norm of the core.
    """
    rng, shape, ranks = np.random.default_rng(seed), (100, 80, 60), (6, 5, 4)
    sizes = list(zip(shape, ranks, strict=True))
    truth, start = ([orthonormal(rng, *size) for size in sizes] for _ in range(2))
    tensor = np.einsum("abc,ia,jb,kc->ijk", rng.standard_normal(ranks), *truth, optimize=True)
    tensor = np.ascontiguousarray(tensor + 0.02 * rng.standard_normal(shape))

    def forward(first: Any, second: Any, third: Any) -> tuple[Any, Any, Any]:
        """The tensor with one, two and all three of its modes projected."""
        once = anp.reshape(first.T @ tensor.reshape(shape[0], -1), (-1, *shape[1:]))
        twice = second.T @ once
        return once, twice, twice @ third

    def gradient(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> list[np.ndarray]:
        once, twice, core = forward(first, second, third)
        by_twice = -2 * core @ third.T
        return [
            np.tensordot(tensor, second @ by_twice, axes=([1, 2], [1, 2])),
            np.tensordot(once, by_twice, axes=([0, 2], [0, 2])),
            np.tensordot(twice, -2 * core, axes=([0, 1], [0, 1])),
        ]

    def separation(point: list[np.ndarray], minimum: list[np.ndarray]) -> float:
        return math.hypot(*map(distances.up_to_basis, point, minimum))

    return Case(
        Product([Grassmann(*size) for size in sizes]),
        start,
        data=None,
        cost=lambda first, second, third: -anp.sum(forward(first, second, third)[2] ** 2),
        gradient=gradient,
        truth=Truth(truth, separation, is_exact=False, is_only=False),
    )
