"""to-label.csv and its successors. None is ever written over, since someone may be typing in it."""

import io
import itertools
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from stiefel_da._cli.inputs import Inputs
from stiefel_da._cli.labels import SHEET_NAME, row_ids
from stiefel_da._core.wording import counted
from stiefel_da._files.documents import read_source
from stiefel_da._files.spreadsheet import write_csv
from stiefel_da._files.table import ReadOptions

if TYPE_CHECKING:
    from stiefel_da._text.adapter import TextAdapter

_ROWS = 100
_HEADER = "text", "label", "id"


def new_sheet(adapter: "TextAdapter", inputs: Inputs, labelled: set[str]) -> tuple[bytes, int]:
    """A random sample of the distinct texts that no sheet has labelled, and their number.

    It draws from rows with a label of their own too. Those may have been chosen, as when someone
    marked the complaints, and the rows that are left would then be no fair sample.
    """
    rows = {key: row for row, key in enumerate(inputs.ids) if key and key not in labelled}
    pool = [row for row in rows.values() if not inputs.typed[row]]
    asked = [pool[at] for at in adapter.suggest([inputs.target.texts[row] for row in pool], _ROWS)]
    out = io.BytesIO()
    write_csv(out, [_HEADER, *([inputs.target.texts[r], "", inputs.ids[r]] for r in asked)])
    return out.getvalue(), len(asked)


def name_for(content: bytes, out: Path) -> Path:
    """The first of to-label.csv, to-label-2.csv... that is absent, or holds just this content.

    A name is also taken by a copy in another format, which saving the new sheet would replace.
    """
    taken = {path.stem for path in _sheets(out) if not _holds(path, content)}
    stems = itertools.chain(["to-label"], (f"to-label-{number}" for number in itertools.count(2)))
    return out / f"{next(stem for stem in stems if stem not in taken)}.csv"


def forgotten(out: Path, inputs: Inputs) -> dict[Path, set[str]]:
    """The sheets that label target texts which this run has no label for. Each gets a warning."""
    unlabelled = {key for key, y in zip(inputs.ids, inputs.typed, strict=True) if not y}
    found = {}
    for path in _sheets(out):
        with suppress(ValueError, OSError):  # What cannot be read is still left alone.
            sheet = read_source(path, ReadOptions())
            if keys := unlabelled & {*itertools.compress(row_ids(sheet, unlabelled), sheet.labels)}:
                found[path] = keys
                warnings.warn(
                    f"{path} has {counted(len(keys), 'label')} that this run does not use. "
                    "To learn from them, pass that file as --labels.",
                    stacklevel=2,
                )
    return found


def _sheets(out: Path) -> list[Path]:
    return sorted(path for path in out.glob("*") if SHEET_NAME.fullmatch(path.name))


def _holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return path.is_file() and path.read_bytes() == content
    return False
