"""What a label's cell means: no label, or a class in one of its spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

from stiefel_da._files.json_lines import ListCell
from stiefel_da._files.spreadsheet import meant
from stiefel_da._files.table import fold

# How R, pandas, Excel and databases write "no value".
_NO_LABEL = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"}
_NO_LABEL |= {"#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}

_IS_LIST = re.compile(
    r"""(\[|\{|c?\()\s*("[^"]*"|'[^']*'|-?[\d.]+)[\s,]+["'\d-].*[]})]"""
).fullmatch


def label_in(cell: str) -> str | None:
    """A cell's label as it was typed. Only a file's own list of one gives up its item."""
    if isinstance(cell, ListCell) and len(cell.items) < 2:
        cell = "".join(cell.items)
    return None if label_key(meant(cell)) in _NO_LABEL else meant(cell)


def like_several(labels: Collection[str]) -> list[str]:
    """The labels that read as a list, or as others joined together. An interval is neither.

    >>> like_several(["toys", "games", "toys|games", "home, garden", "['a' 'b']", "(1, 2]"])
    ['toys|games', "['a' 'b']"]
    """
    keys = set(map(label_key, labels))

    def is_several(label: str) -> bool:
        parts = set(map(label_key, re.split("[,;|]", label.strip("[]{} "))))
        is_list = _IS_LIST(label) and label[0] + label[-1] not in ("(]", "[)")
        return bool(is_list) or (len(parts) > 1 and parts <= keys)

    return list(filter(is_several, labels))


def label_key(label: str) -> str:
    """What is left of a label without its case, its spacing, a final stop, or a number's + and .0.

    >>> label_key(" Very  Good. ") == label_key("very good"), label_key("1.0")
    (True, '1')
    """
    key = re.sub(r"(?<=\w)\.$", "", fold(label))
    return re.sub(r"^(?:\+|(-))?(\d+)(?:[.,]00?)?$", r"\1\2", key)


def class_names(labels: Iterable[str]) -> dict[str, str]:
    """For each label key its commonest spelling, or among equals the plainest."""
    counts = Counter(" ".join(unicodedata.normalize("NFC", label).split()) for label in labels)
    names: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name != label_key(name), name)):
        names.setdefault(label_key(name), name)
    return names
