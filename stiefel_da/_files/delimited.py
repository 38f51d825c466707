"""Read CSV, TSV, or one text a line."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, product
from typing import Any

from stiefel_da._core.limits import MAX_DOCUMENT_CHARACTERS
from stiefel_da._files.decoding import Lines
from stiefel_da._files.grid import QUOTING_ADVICE, build_table
from stiefel_da._files.header import HEADER_ROWS, filled, find_header, usual_width
from stiefel_da._files.table import ReadOptions, Table

# A file of one column has no separator, and its commas are text. Unicode never assigns U+FFFF.
_NO_SEPARATOR = "\uffff"
# The csv module ends a row at any carriage return, so one within a line passes it as U+FFFE.
_INNER_RETURN, _STAND_IN = re.compile(r"\r(?![\r\n]*\Z)"), "\ufffe"
_PLAIN = {"quoting": csv.QUOTE_NONE}


def read_delimited(lines: Lines, options: ReadOptions) -> Table:
    """Read a table whose separator is the one that makes the best sense of its first rows."""
    csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)
    tops = {separator: _top(lines, separator) for separator in ",;\t|"}
    separator = max(tops, key=lambda separator: find_header(tops[separator], options)[0])
    _, start = find_header(tops[separator], options)
    dialect: dict[str, Any] = {"strict": True}
    if start is None:
        separator, width = _separator_without_header(lines, options)
        if width == 1 and not _is_quoted_column(lines):
            dialect = _PLAIN
    else:
        header = tops[separator][start]
        separator, width = separator if header[1:] else _NO_SEPARATOR, len(header)
        # Spaces after a separator are part of the cell, unless the header has them too.
        dialect["skipinitialspace"] = _is_spaced(header)
        # With no text column, that is the error to give, and not a stray quote.
        dialect["strict"] = bool(options.text.matches(header))
    if separator == "\t" and _has_no_quoting(lines, start, width):
        dialect = _PLAIN

    def records() -> Iterator[list[str]]:
        """Below the header a stray quote is an error, as it would swallow later rows."""
        remaining, number = iter(lines), 1
        titles = islice(_rows(remaining, delimiter=separator), start or 0)
        try:
            for cells in chain(titles, _rows(remaining, delimiter=separator, **dialect)):
                yield [] if start and cells == ["```"] else cells  # Pasted with its code fence.
                number += 1
        except csv.Error as error:
            cause = f"a quote is out of place or never closed ({error}). {QUOTING_ADVICE}"
            if "limit" in str(error):
                cause = (
                    f"a cell is too long: the limit is {MAX_DOCUMENT_CHARACTERS:,} characters. "
                    "Split or shorten that document, or close its quote."
                )
            raise ValueError(f"{lines.path}, row {number}: {cause}") from None

    return build_table(lines.path, records, options, delimited=True)


def _rows(lines: Iterable[str], **dialect: Any) -> Iterator[list[str]]:
    for cells in csv.reader((_INNER_RETURN.sub(_STAND_IN, line) for line in lines), **dialect):
        yield [cell.replace(_STAND_IN, "\r") for cell in cells]


def _top(lines: Lines, separator: str, **dialect: Any) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # It is met again, and worded, when all rows are read.
        rows += islice(_rows(lines, delimiter=separator, **dialect), HEADER_ROWS)
    return rows or [[]]


def _is_spaced(cells: list[str]) -> bool:
    return any(cell.startswith(" ") for cell in cells[1:])


def _separator_without_header(lines: Lines, options: ReadOptions) -> tuple[str, int]:
    """The separator that cuts the first rows alike, and into how many cells. Prose has none."""
    best = 0.0, _NO_SEPARATOR, 1
    for separator, dialect in product("\t;|," if _is_named_table(lines) else "\t", ({}, _PLAIN)):
        rows = list(filter(filled, _top(lines, separator, **dialect)))
        if (width := usual_width(rows)) < 2:
            continue
        alike = sum(len(cells) == width for cells in rows) / len(rows)
        is_prose = separator in ",;" and sum(map(_is_spaced, rows)) > len(rows) / 2
        is_expected = separator == "\t" or options.labelled
        if (is_expected and alike > 0.5) or (alike >= 0.9 and not is_prose):
            best = max(best, (alike + (separator == "\t") - is_prose / 2, separator, width))
    return best[1:]


def _is_named_table(lines: Lines) -> bool:
    return not {".csv", ".psv"}.isdisjoint(suffix.lower() for suffix in lines.path.suffixes)


def _is_quoted_column(lines: Lines) -> bool:
    """Whether texts alone were saved as CSV, which quotes those with a comma or a line break."""
    with suppress(csv.Error):
        rows = _rows(lines, strict=True)
        return _is_named_table(lines) and all(len(cells) <= 1 for cells in rows)
    return False


def _has_no_quoting(lines: Lines, start: int | None, width: int) -> bool:
    """Many programs write TSV with no quoting, where a text may well begin with a quote.

    Then each line with a quote is a full row, while a quoted line break would leave a part of one.
    """
    unquoted = '[^"]*' if start is None else '(?!").*'
    is_sound, stray = re.compile(f'(?:"[^"]*")+|{unquoted}').fullmatch, False
    for line in islice(lines, start, None):
        if '"' in line:
            cells = line.rstrip("\r\n").split("\t")
            if len(cells) != width:
                return False
            stray = stray or not all(map(is_sound, cells))
    return stray
