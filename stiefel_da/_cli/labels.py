"""Read the files given as --labels, and find their rows in the target."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from stiefel_da._core.wording import counted
from stiefel_da._files.documents import Documents, read_source
from stiefel_da._files.labels import label_key
from stiefel_da._files.spreadsheet import meant
from stiefel_da._files.table import Column, ReadOptions
from stiefel_da._files.unpacking import unpacked
from stiefel_da._text.text_id import text_id

SHEET_NAME = re.compile(r"to-label(-\d+)?\.\w+", re.IGNORECASE)


@dataclass(frozen=True)
class LabelledRow:
    """A row with a text and a label. `id` is that of the text which the label is meant for."""

    id: str
    text: str
    label: str
    place: str
    #: The share of its file's rows with this text that have this label.
    support: float = 1.0


def stated_ids(documents: Documents, known: Collection[str]) -> list[str | None]:
    """Each row's entry under "id", if that is a `known` one."""
    columns = Column("text", ["id"]).matches(documents.table.columns)
    stated = ((cells[at].strip().lower() for at in columns) for _, cells in documents.table.rows())
    return [next((cell for cell in cells if cell and cell in known), None) for cells in stated]


def row_ids(documents: Documents, known: Collection[str]) -> list[str]:
    """The stated ids, or else those of the texts.

    An id whose text stands in another row shows that one column was sorted without the other.
    """
    own = list(map(text_id, documents.texts))
    pairs = list(zip(stated_ids(documents, known), own, strict=True))
    if {stated for stated, key in pairs if stated != key}.intersection(own):
        return own
    return [stated or key for stated, key in pairs]


def is_our_sheet(documents: Documents, known: Collection[str]) -> bool:
    """Whether `adapt` wrote it, by its name or its ids."""
    return bool(SHEET_NAME.fullmatch(documents.table.path.name)) or any(
        stated_ids(documents, known)
    )


def skipped_ids(ids: list[str], labels: list[str | None]) -> set[str]:
    """The rows that were left blank above a labelled one."""
    last = max((row for row, label in enumerate(labels) if label), default=0)
    return {key for key, label in zip(ids[:last], labels, strict=False) if key and not label}


def read_labelled(path: Path, options: ReadOptions, known: Collection[str]) -> Documents:
    """Read a file like the other inputs or, if their options do not fit it, like to-label.csv.

    Read that way, a file with a column that the options name may give only a part of each text,
    or another text. So it must then be one of our sheets, or hold only `known` texts.
    """
    with nullcontext() if path.is_dir() else unpacked(path) as copy:  # A pipe can be read once.
        try:
            return read_source(path, replace(options, copy=copy))
        except ValueError as error:
            with suppress(ValueError):
                sheet = read_source(path, ReadOptions(copy=copy))
                is_known = all(key in known for key in row_ids(sheet, known) if key)
                if is_known or is_our_sheet(sheet, known) or not _has_other_text(sheet, options):
                    return sheet
            raise error from None


def _has_other_text(sheet: Documents, options: ReadOptions) -> bool:
    """Whether the options take the text from other columns than those that were read."""
    text, columns = options.text, sheet.table.columns
    is_joined = bool(text.joined and text.joined.names and text.joined.matches(columns))
    return is_joined or text.matches(columns) not in ([], sheet.text_columns)


def check_whole_texts(unmatched: Sequence[LabelledRow], target: Documents) -> None:
    """Refuse a row that is one of a target row's joined cells. It is no further document."""
    rows = target.table.rows()
    parts = {text_id(meant(cells[at])) for _, cells in rows for at in target.text_columns}
    if part := next((row for row in unmatched if row.id in parts), None):
        raise ValueError(
            f"{part.place} holds only a part of a target row's text. "
            f"Give that file all the joined columns, {target.text_names}."
        )


def settled(files: Sequence[Sequence[LabelledRow]]) -> dict[str, LabelledRow]:
    """A row for each text, from the last file that has it, so that a file corrects earlier ones.

    Within a file, the commonest label of a text counts, or the later one in a tie.
    """
    found: dict[str, LabelledRow] = {}
    for rows in files:
        votes = Counter((row.id, label_key(row.label)) for row in rows)
        totals = Counter(row.id for row in rows)
        rated = (replace(r, support=votes[r.id, label_key(r.label)] / totals[r.id]) for r in rows)
        found |= {row.id: row for row in sorted(rated, key=lambda row: row.support)}
    every = chain.from_iterable(files)
    if overruled := [r for r in every if label_key(r.label) != label_key(found[r.id].label)]:
        first = overruled[0]
        warnings.warn(
            f"The same text has another label for {counted(len(overruled), 'row')}, first seen in "
            f"{first.place} and {found[first.id].place}. The model learns the commonest label in "
            "the last file, or the later one in a tie.",
            stacklevel=2,
        )
    return found
