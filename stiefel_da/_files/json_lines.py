"""Read JSON Lines, or one JSON array of the same objects."""

from collections.abc import Iterator
from typing import Any

import simplejson

from stiefel_da._files.decoding import Lines
from stiefel_da._files.table import ReadOptions, Row, Table, fold

# Numbers stay as typed: a float would lose the 0 of 12.50. pandas writes a missing value as NaN.
_DECODER = simplejson.JSONDecoder(
    parse_int=simplejson.RawJSON,
    parse_float=simplejson.RawJSON,
    parse_constant=lambda _: None,
    strict=False,
)
_ENCODER = simplejson.JSONEncoder(ensure_ascii=False, default=str, ignore_nan=True, encoding=None)


def read_json_lines(lines: Lines, options: ReadOptions) -> Table:
    """Read one row per object. The columns are all keys, in the order of their first use."""
    columns: dict[str, str] = {}
    nested: dict[str, str] = {}

    def objects() -> Iterator[tuple[str, dict[str, Any]]]:
        for place, value in _values(lines):
            if not isinstance(value, dict):
                raise ValueError(
                    f"{lines.path}, {place} is not an object. "
                    'Write each as {"text": ..., "label": ...}.'
                )
            items = {}
            for key, item in value.items():
                # "Text" on one line is "text" on another, but on the same line they are two.
                name = columns.setdefault(fold(key), key)
                if name != key and name in value:
                    name = columns.setdefault(f" {key}", key)
                if isinstance(item, dict | list):
                    nested.setdefault(name, place)
                items[name] = item
            yield place, items

    def rows() -> Iterator[Row]:
        for place, items in objects():
            yield place, [as_cell(items.get(name)) for name in names]

    if not sum(len(items) for _, items in objects()):
        raise ValueError(f"{lines.path} is empty. It needs one JSON object a line.")
    names = list(columns.values())
    if (name := names[options.text.find(lines.path, names)]) in nested:
        raise ValueError(
            f"{lines.path}, {nested[name]}: {name!r} holds a list or an object, not one text. "
            "Write one object for each document (in pandas, orient='records')."
        )
    return Table(lines.path, names, rows)


def _values(lines: Lines) -> Iterator[tuple[str, Any]]:
    number = 1
    try:
        if lines.start().startswith("["):
            values = enumerate(_DECODER.decode("".join(lines.up_to(-1))), 1)
            yield from ((f"record {position}", value) for position, value in values)
            return
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield f"line {number}", _DECODER.decode(line.rstrip())
    except (simplejson.JSONDecodeError, RecursionError) as error:
        cause = f"not valid JSON ({getattr(error, 'msg', error)}). Write one whole object a line"
        number += getattr(error, "lineno", 1) - 1
        raise ValueError(f"{lines.path}, line {number} is {cause}.") from None


class ListCell(str):
    """A list in a JSON or Parquet file, as JSON. A text that only looks like one is a plain str."""

    items: list[str]


def as_cell(value: object) -> str:
    """A text as it is, nothing for null, and any other value as JSON."""
    if isinstance(value, list):
        cell = ListCell(_ENCODER.encode(value))
        cell.items = list(map(as_cell, value))
        return cell
    return "" if value is None else value if isinstance(value, str) else _ENCODER.encode(value)
