"""Turn a file's bytes into lines of text."""

import re
from collections.abc import Iterator
from pathlib import Path

from stiefel_da._core.limits import MAX_DOCUMENT_CHARACTERS

GUESS_NOTE = (
    "not valid UTF-8, so read as cp1252; if letters look wrong, name another --encoding, "
    "or find the line at fault with --encoding utf-8"
)
#: Past this size a document is refused unread. JSON may spell a character in six.
LONGEST_LINE = 7 * MAX_DOCUMENT_CHARACTERS
TOO_LONG = (
    f"is too long: the limit is {MAX_DOCUMENT_CHARACTERS:,} characters a document. "
    "Split or shorten it."
)
_ADVICE = "Save it as UTF-8, or try an --encoding such as latin-1, cp1251, gb18030 or utf-16-le."


class Lines:
    """The lines of `file` with their ends as typed, read anew in each loop. Errors name `path`."""

    def __init__(self, path: Path, file: Path, named: str | None) -> None:
        self.path, self.file = path, file
        # One --encoding serves all inputs, so it yields to what is plainly Unicode.
        found = _sniff(file)
        self.guessed = found == "latin-1" and not named
        self.encoding = found if "utf" in found else named or "cp1252"
        try:
            start = self.start()
        except (LookupError, UnicodeError):
            raise ValueError(f"{path} cannot be read with --encoding {named}. {_ADVICE}") from None
        # Almost any bytes pass for cp1252, but no language written in it is a quarter accents.
        accents = sum(letter > "\x7f" for letter in start) if self.guessed else 0
        if max(accents - 10, start.count("\0")) > len(start) / 4:
            raise ValueError(f"{path}: the text is not in UTF-8, UTF-16 or cp1252. {_ADVICE}")
        #: Where lines end in LF, a carriage return alone is part of a cell.
        self.newline = "\n" if "\n" in re.sub('"[^"]*"', "", start) else ""

    def start(self) -> str:
        with open(self.file, encoding=self.encoding, errors="replace", newline="") as text:
            return text.read(2**16).rstrip("\0\r\n").lstrip("\ufeff \t\r\n")

    def __iter__(self) -> Iterator[str]:
        return self.up_to(LONGEST_LINE)

    def up_to(self, longest: int) -> Iterator[str]:
        """The lines, of which one that reaches `longest` characters is an error. -1 is no limit."""
        try:
            with open(self.file, encoding=self.encoding, newline=self.newline) as text:
                for number, line in enumerate(iter(lambda: text.readline(longest), ""), 1):
                    if len(line) == longest:
                        raise ValueError(f"{self.path}, line {number} {TOO_LONG}")
                    # Joined files have marks on later lines. Python 3.10's csv fails on a NUL.
                    yield line.lstrip("\ufeff").replace("\0", "")
        except UnicodeError:
            with open(self.file, encoding=self.encoding, errors="replace") as text:
                number = next((n for n, line in enumerate(text, 1) if "\ufffd" in line), 1)
            cause = f"line {number}: the text is not in {self.encoding}"
            raise ValueError(f"{self.path}, {cause}. {_ADVICE}") from None


def _sniff(file: Path) -> str:
    """The encoding of a byte-order mark, or else "ascii", "utf-8" or, for any bytes, "latin-1"."""
    from bs4.dammit import UnicodeDammit

    found = "ascii"
    with open(file, encoding="utf-8", errors="surrogateescape") as text:  # Cuts no character.
        while found in ("ascii", "utf-8") and (block := text.read(2**20)):
            if not block.isascii():
                guess = UnicodeDammit(block.encode(errors="surrogateescape"), ["utf-8", "latin-1"])
                found = guess.detector.sniffed_encoding or str(guess.original_encoding)
    return found
