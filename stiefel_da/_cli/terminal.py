"""What the command prints. Labels and names come from files, and must not steer the terminal."""

import sys
from typing import TextIO

from stiefel_da._core.atomic import naming
from stiefel_da._core.wording import printable


def say(*lines: str, file: TextIO | None = None) -> None:
    """Print lines of the summary, by default to standard output."""
    with naming("standard error" if file else "standard output"):
        print(*map(printable, lines), sep="\n", file=file, flush=True)


def progress(step: str) -> None:
    say(f"{step}...", file=sys.stderr)
