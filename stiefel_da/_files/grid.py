"""From the rows of a CSV file or a sheet to a table."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from stiefel_da._core.wording import counted
from stiefel_da._files.header import (
    HEADER_ROWS,
    check_not_sorted_in,
    filled,
    find_header,
    find_text,
    name_columns,
)
from stiefel_da._files.table import ReadOptions, Table

QUOTING_ADVICE = 'Put the whole cell in quotes, and write a quote inside it as "".'


def build_table(
    path: Path, records: Callable[[], Iterator[list[str]]], options: ReadOptions, *, delimited: bool
) -> Table:
    """The table from its header down, without empty rows, empty columns or repeated headers.

    In a `delimited` file, a row of the wrong width has cells that slid out of their columns.
    """
    if not any(map(filled, records())):
        raise ValueError(f"{path} is empty. It needs one document a row.")
    top, notes, advice = list(islice(records(), HEADER_ROWS)), [], None
    if (start := find_header(top, options)[1]) is None:
        header, skipped = name_columns(path, top, options), 0
        text = header.index("text")
        notes.append(f"no header, {_roles(header, options)}")
        advice = "Write each line as a label, a tab and a text, or give --label-column its number."
        advice += " Only a file named .csv is split at commas."
    else:
        check_not_sorted_in(path, records, options)
        header, skipped = top[start], start + 1
        text = find_text(path, top, header, options)
        if above := sum(1 for cells in top[:start] if filled(cells)):
            notes.append(
                f"skipped {counted(above, 'row')} above the header, which is row {skipped}"
            )

    def body(gaps_above: int = 0) -> Iterator[tuple[int, list[str]]]:
        for number, cells in islice(enumerate(records(), 1), skipped, None):
            is_header = skipped and cells[1:] == header[1:] != [] and options.text.matches(cells)
            # In a file of one column, a quoted "" is how programs write a document with no text.
            is_document = "".join(cells).strip() or (cells == [""] and not header[1:])
            if not is_header and (is_document or number < gaps_above):
                yield number, cells

    used = {at for at, name in enumerate(header) if name.strip()}
    width, n_short, first_short, number = max(used) + 1, 0, 0, 0
    for number, cells in body():
        if delimited and (filled(cells[len(header) :]) or len(cells) <= text):
            raise ValueError(
                f"{path}, row {number} has {counted(len(cells), 'cell')}, and should have "
                f"{len(header)}. Does a text hold a separator or a line break? {QUOTING_ADVICE}"
            )
        if delimited and len(cells) < width:
            n_short, first_short = n_short + 1, first_short or number
        used.update(at for at, cell in enumerate(cells) if cell.strip())
    kept = sorted(used)
    # With no other column, an empty row is a document without text, and keeps its place.
    rows = partial(body, gaps_above=number if len(kept) == 1 else 0)
    if n_short:
        notes.append(f"{counted(n_short, 'row')} had too few cells, first row {first_short}")

    def pick(cells: list[str]) -> list[str]:
        return [cells[at] if at < len(cells) else "" for at in kept]

    names = [name.strip() for name in pick(header)]
    return Table(path, names, lambda: ((f"row {n}", pick(c)) for n, c in rows()), notes, advice)


def _roles(header: list[str], options: ReadOptions) -> str:
    """Which columns of a file without a header were taken for what."""
    if not header[1:]:
        return "one text a row"
    joined = options.text.joined.numbers[1:] if options.text.joined else []
    texts = [header.index("text") + 1, *(n for n in joined if f"column_{n}" in header)]
    roles = "text from " + " and ".join(f"column {number}" for number in texts)
    return f"{roles}, label from column {header.index('label') + 1}" if "label" in header else roles
