"""Teachers of other kinds than a transformer at its full width."""

import numpy as np
import pytest

from stiefel_da._text.teacher.encoder import make_encoder

library = pytest.importorskip("sentence_transformers")

WEIGHTS = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A static embedding: a text's vector is the mean of its words'."""
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers

    monkeypatch.setenv("STIEFEL_DA_CACHE", str(tmp_path / "cache"))
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "good": 1, "pan": 2}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    model = library.SentenceTransformer(modules=[StaticEmbedding(tokenizer, WEIGHTS)])
    model.save(str(tmp_path / "static"), create_model_card=False)
    return tmp_path / "static"


def test_a_static_embedding_from_a_folder(folder):
    vectors = make_encoder(folder)(["good pan", "pan"])
    np.testing.assert_allclose(vectors, [WEIGHTS[1:].mean(axis=0), WEIGHTS[2]], atol=1e-6)


def test_the_cache_tells_truncated_vectors_from_whole_ones(folder):
    for width in 4, None, 2:
        model = library.SentenceTransformer(str(folder), truncate_dim=width)
        np.testing.assert_allclose(make_encoder(model)(["good"]), WEIGHTS[1:2, :width])


def test_the_cache_tells_two_tokenizers_apart(folder):
    before = make_encoder(folder)(["good"])
    file = folder / "tokenizer.json"
    file.write_text(file.read_text().replace('"good"', '"pot"').replace('"pan"', '"good"'))
    np.testing.assert_allclose([before, make_encoder(folder)(["good"])], WEIGHTS[1:, None])
