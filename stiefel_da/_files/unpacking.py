"""Give any input as a plain file that can be read more than once."""

import gzip
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from stiefel_da._core.atomic import naming
from stiefel_da._core.limits import MAX_FILE_BYTES

STANDARD_INPUT = Path("-")


def shown(path: Path) -> Path:
    """What messages call an input."""
    return Path("standard input") if path == STANDARD_INPUT else path


def check_size(path: Path, size: int) -> None:
    """Refuse an input past the limit."""
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} holds at least {size:,} bytes unpacked, and the limit is {MAX_FILE_BYTES:,}. "
            "Adapt on a sample, then run predict on the rest in parts."
        )


def first_bytes(file: Path) -> bytes:
    with file.open("rb") as data:
        return data.read(4)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of what a pipe or a gzip file holds."""
    with ExitStack() as stack:

        def copy(stream: Any) -> Path:
            file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
            file.touch()
            while block := stream.read(2**20):
                with naming(f"{file}, a copy of {shown(path)}"), file.open("ab") as out:
                    out.write(block)
                check_size(shown(path), file.stat().st_size)
            return file

        if path == STANDARD_INPUT:
            file = copy(sys.stdin.buffer)
        else:
            file = path if path.is_file() else copy(stack.enter_context(path.open("rb")))
        check_size(path, file.stat().st_size)
        if first_bytes(file).startswith(b"\x1f\x8b"):
            try:
                file = copy(stack.enter_context(gzip.open(file)))
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                cause = f"a damaged or unfinished gzip file ({error})"
                raise ValueError(f"{shown(path)} is {cause}. Fetch it again.") from None
        yield file
