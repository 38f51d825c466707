"""Learn a projection from shards on disk, in memory that does not grow with their number."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from stiefel_da import StiefelProjection

WORDS, TOPICS, DOCUMENTS = 5000, 10, 1000


def write_shards(folder, count):
    """Each topic has 20 words of its own. The first half of a shard is source, the rest target."""
    rng = np.random.default_rng(0)
    for index in range(count):
        topical = 20 * rng.integers(TOPICS, size=(DOCUMENTS, 1)) + rng.integers(
            20, size=(DOCUMENTS, 10)
        )
        words = np.hstack([topical, rng.integers(WORDS, size=(DOCUMENTS, 20))]).ravel()
        rows = np.repeat(np.arange(DOCUMENTS), 30)
        shard = sparse.csr_array((np.full(len(words), 30**-0.5), (rows, words)), (DOCUMENTS, WORDS))
        sparse.save_npz(folder / f"{index:04}.npz", shard)


def train(folder):
    projection = StiefelProjection(TOPICS, init="random", batch_size=16, random_state=0)
    for path in sorted(folder.glob("*.npz")):
        shard = sparse.load_npz(path)
        projection.partial_fit(shard, sample_domain=np.repeat([0, -1], shard.shape[0] // 2))
    return projection


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_shards(Path(name), count=20)
        projection = train(Path(name))
    share = np.sum(projection.components_[:, : 20 * TOPICS] ** 2) / TOPICS
    print(
        f"After {projection.n_iter_} steps, {share:.0%} of the subspace lies on the topics' words."
    )
    assert share > 0.9
