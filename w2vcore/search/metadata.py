"""Reads a table of metadata, whose cells all arrive as text."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from w2vcore.corpus.files import TextFile
from w2vcore.corpus.whole import read_table
from w2vcore.embeddings.data import Embeddings
from w2vcore.errors import EmptyCorpus, InvalidParameter
from w2vcore.search.lookup import find_row
from w2vcore.search.params import MetadataParams
from w2vcore.search.records import Column, Records

# No leading zero and at most 15 digits: others are codes, which a number would change.
_WHOLE = r"-?(0|[1-9]\d{0,14})"
_TYPES: dict[str, Callable[[str], Any]] = {
    _WHOLE: int,
    rf"{_WHOLE}(\.\d+)?([eE][-+]\d\d?)?": float,
    "(?i)true|false": lambda cell: cell.lower() == "true",
}


def read(path: Path, name: str, params: MetadataParams, data: Embeddings) -> Records:
    table, columns = read_table(
        TextFile(path, name), **params.model_dump(exclude={"id"}), column=params.id
    )
    key = table.having("id", [params.id])[params.id] if params.id else 0
    columns = [list(map(_trimmed, cells)) for cells in columns]
    rows = [row for row, cells in enumerate(zip(*columns, strict=True)) if any(cells)]
    if not rows:
        raise EmptyCorpus(f"{name} has no rows")
    ids, seen = [columns[key][row] for row in rows], set()
    for number, each in enumerate(ids, 1):
        if not isinstance(each, str) or each in seen:
            fault = f"repeats {each[:100]!r}" if isinstance(each, str) else "has no id"
            raise InvalidParameter(
                f"{name}, record {number:,}: the column {table.columns[key]!r} {fault}; give each"
                " word one row, or name another column with `id`"
            )
        seen.add(each)
    if all(find_row(data, each) is None for each in ids):
        raise InvalidParameter(
            f"no id of {name}, such as {ids[0][:100]!r}, is a word of the model; name the column of"
            " words with `id`"
        )
    fields: dict[str, Column] = {}
    for i, (field, cells) in enumerate(zip(table.columns, columns, strict=True)):
        if field in fields:
            raise InvalidParameter(f"{name} has two columns called {field!r}; rename one")
        if i != key and (any(cells) or field != str(i + 1)):  # not a separator that ends each row
            fields[field] = _typed(Column.of(cells[row] for row in rows))
    return Records(ids, fields)


def _trimmed(cell: Any) -> Any:
    if isinstance(cell, list):
        return [item for item in map(_trimmed, cell) if item] or None
    return (cell and cell.strip()) or None


def _typed(column: Column) -> Column:
    values = column.values[1:]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    for pattern, convert in _TYPES.items():
        if all(map(re.compile(pattern, re.ASCII).fullmatch, items)):
            typed = [list(map(convert, v)) if isinstance(v, list) else convert(v) for v in values]
            distinct = Column.of([None, *typed])  # 1.0 and 1.00 are one value
            return Column(distinct.values, distinct.codes[column.codes])
    return column
