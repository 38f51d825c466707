"""Turn a teacher, however it was given, into a function from texts to checked vectors."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stiefel_da._text.teacher.cache import encode_cached

#: Longer texts are cut here. Time grows faster than length, and a text's start says most.
MAX_TOKENS = 256
#: Two tokenizers of one vocabulary can still differ, in case, accents or spacing.
_PROBE = "Très GOOD pan,  don't\nbuy 12 好"


@dataclass(frozen=True)
class Encoder:
    """A teacher's name for the report, and its function."""

    name: str
    function: Callable[[list[str]], Any]

    def __call__(self, texts: list[str], width: int | None = None) -> np.ndarray:
        """One finite row for each text, of the given width if there is one."""
        result = self.function(list(texts))
        try:
            vectors = np.asarray(result, dtype=np.float64)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ValueError(
                f"The teacher {self.name} returned a {type(result).__name__} that is not an array "
                "of numbers. Return a dense array with one vector for each text."
            ) from error
        fits = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size > 0
        if not fits or width not in (None, vectors.shape[1]):
            raise ValueError(
                f"The teacher {self.name} returned shape {vectors.shape} for {len(texts)} texts. "
                f"Return one vector for each text: shape ({len(texts)}, {width or 'width'})."
            )
        if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
            raise ValueError(
                f"The teacher {self.name} returned NaN or infinity for {len(bad)} of the texts, "
                f"first for {texts[bad[0]][:40]!r}. Return finite numbers."
            )
        return vectors


def make_encoder(teacher: Any) -> Encoder:
    """From a hub name, a folder, a loaded sentence-transformers model or a callable."""
    if isinstance(teacher, (str, os.PathLike)):
        name = os.fspath(teacher)
        model = _load(name)
        # A static embedding has no limit to set, and takes little time over a whole text.
        with suppress(AttributeError):
            model.max_seq_length = min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
        return _from_model(model, Path(name).resolve().name if Path(name).is_dir() else name)
    if hasattr(teacher, "encode") and hasattr(teacher, "state_dict"):
        return _from_model(teacher, _origin(teacher) or type(teacher).__name__)
    if callable(teacher):
        return Encoder(getattr(teacher, "__name__", type(teacher).__name__), teacher)
    raise ValueError(
        f"teacher is a {type(teacher).__name__}. Give a sentence-transformers model's name or "
        "folder, or a function from a list of texts to an array of vectors."
    )


def _load(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise ImportError(
            f"The teacher {name} needs sentence-transformers, the optional extra 'teacher'. Run "
            'pip install ".[teacher]" in the pymanopt-stochastic folder, or '
            "pip install sentence-transformers."
        ) from error
    if not name.strip():  # It would build a model with no layers.
        raise ValueError("The teacher's name is empty. Try intfloat/e5-small-v2.")
    try:
        return SentenceTransformer(name, trust_remote_code=False)
    except Exception as error:  # The hub client, the tokenizer and torch each have their own.
        cause = str(error).strip().partition("\n")[0][:200]
        advice = (
            "It needs to run code of its own, which is never allowed. Choose another model."
            if "trust_remote_code" in str(error)
            else f"Check the name and the network, or give a model's folder. ({cause})"
        )
        raise ValueError(f"The teacher {name} could not be loaded. {advice}") from error


def _from_model(model: Any, name: str) -> Encoder:
    prefix = _prefix(model, name)
    key = _fingerprint(model, prefix)

    def encode(batch: list[str]) -> np.ndarray:
        return model.encode(batch, prompt=prefix, show_progress_bar=False)

    return Encoder(name, lambda texts: encode_cached(encode, key, texts))


def _origin(model: Any) -> str:
    """The hub name or folder that a loaded model came from, as far as it knows."""
    card = getattr(getattr(model, "model_card_data", None), "base_model", None)
    return card or Path(getattr(getattr(model, "tokenizer", None), "name_or_path", "")).name


def _name_on_card(model: Any) -> str | None:
    """A saved model keeps its card, whatever its folder is called."""
    from huggingface_hub import ModelCard

    with suppress(Exception):  # A card is optional, and may be any text.
        return ModelCard.load(Path(model.tokenizer.name_or_path, "README.md")).data.model_name
    return None


def _prefix(model: Any, name: str) -> str:
    """What the model expects before a text that is to be classified."""
    prompts = {task.lower(): prompt for task, prompt in model.prompts.items()}
    for task in "classification", str(model.default_prompt_name).lower():
        if prompts.get(task):
            return prompts[task]
    # The e5 family asks for this in its documentation only, not in its configuration.
    parts = re.split(r"[^a-z0-9]+", f"{name} {_origin(model)} {_name_on_card(model)}".lower())
    return "query: " if "e5" in parts and "instruct" not in parts else ""


def _fingerprint(model: Any, prefix: str) -> str:
    """A digest of what decides the vectors. A name would go stale when its model is retrained."""
    settings = prefix, model.max_seq_length, getattr(model, "truncate_dim", None), model
    tokens = sorted(model.tokenizer.get_vocab().items()), model.preprocess([_PROBE])["input_ids"]
    digest = hashlib.sha256(repr((settings, tokens)).encode())
    for weights in model.state_dict().values():
        digest.update(weights.detach().cpu().float().contiguous().numpy())
    return digest.hexdigest()[:32]
