"""Turn a file's bytes into text."""

import codecs
from pathlib import Path

from stiefel_da._limits import MAX_FILE_BYTES

#: The one encoding that is read on a guess, which the summary therefore mentions.
GUESSED = "cp1252"
GUESS_NOTE = "read as Western European text (cp1252); if letters look wrong, use --encoding"


def check_size(path: Path, size: int) -> None:
    """Refuse an input past the limit, before reading it."""
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} holds {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. "
            "Adapt on a sample, then run predict on the rest in parts."
        )


def read_text(path: Path, encoding: str | None) -> tuple[str, bool]:
    """The text, with every line end as a line feed, and whether its encoding was a guess."""
    from charset_normalizer import from_bytes

    data = path.read_bytes()
    if encoding is None:
        # Among all encodings it takes mostly English cp1252 for cp1250, and garbles its accents.
        match = from_bytes(
            data, cp_isolation=["utf_8", "utf_16", GUESSED], preemptive_behaviour=False
        ).best()
        if match is None:
            raise ValueError(
                f"{path} is not text in UTF-8, UTF-16 or cp1252. Save it as UTF-8, or name its "
                "encoding with --encoding (such as cp1251, gb18030 or shift_jis)."
            )
        text, guessed = str(match), match.encoding == GUESSED
    else:
        text, guessed = _decode_as(path, data, encoding), False
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), guessed


def _decode_as(path: Path, data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise ValueError(
            f"--encoding {encoding} is not a known encoding. Try utf-8, cp1251 or shift_jis."
        ) from None
    except UnicodeDecodeError as error:
        line = codecs.decode(data[: error.start], encoding, "replace").count("\n") + 1
        raise ValueError(
            f"{path}, line {line}: the text is not in {encoding}. Try another --encoding, or none."
        ) from None
