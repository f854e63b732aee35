"""Spreadsheets: xlsx, and also xls and ods. A sheet is held whole, as its format requires."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from w2vcore.corpus.names import UnclearColumn
from w2vcore.corpus.report import Report
from w2vcore.corpus.tables.layout import ROWS, Layout, find_layout
from w2vcore.corpus.tables.table import Column, Table
from w2vcore.corpus.unpacking import Meter, damage_in
from w2vcore.params import TrainParams

_BATCH = 2048  # rows
_NOTES = 20  # a sheet of one column and at most this many rows, beside a larger one, is no table


@dataclass(frozen=True)
class _Sheet:
    title: str
    rows: int
    layout: Layout
    table: Table


def open_tables(
    name: str, path: Path, params: TrainParams, report: Report, meter: Meter
) -> Iterator[Table]:
    with damage_in(name, CalamineError), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)  # a path would be judged by its ending
        listed = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        titles = [each.name for each in listed if each.visible == SheetVisibleEnum.Visible]
        if params.sheet is not None:
            titles = [each.name for each in listed if each.name.lower() == params.sheet.lower()]
            if not titles:
                has = ", ".join(each.name for each in listed[:30])
                raise UnclearColumn(f"{name} has no sheet {params.sheet[:60]!r}; it has {has}")
        sheets = [found for each in titles if (found := _open(name, book, each, params, meter))]
    chosen = _choose(name, sheets, params) if len(sheets) > 1 else sheets
    for sheet in sheets:
        if sheet in chosen:
            sheet.layout.tell(sheet.table.name, report)
            yield sheet.table
        else:
            report.skip("sheets with other columns", 1, sheet.table.name)


def _choose(name: str, sheets: list[_Sheet], params: TrainParams) -> list[_Sheet]:
    """Those with the columns asked for, or else with those of the largest."""
    largest = max(sheets, key=lambda sheet: sheet.rows * len(sheet.table.columns))
    if asked := [each for each in params.group_by or params.column or () if not each.isdecimal()]:
        having = [s for s in sheets if any(s.table.find(each) is not None for each in asked)]
        return having or [largest]
    alike = [sheet for sheet in sheets if sheet.table.columns == largest.table.columns]
    if any(s not in alike and (len(s.table.columns) > 1 or s.rows > _NOTES) for s in sheets):
        titles = ", ".join(sheet.title for sheet in sheets[:30])
        raise UnclearColumn(f"{name} has sheets with different columns ({titles}); set `sheet`")
    return alike


def _open(
    name: str, book: CalamineWorkbook, title: str, params: TrainParams, meter: Meter
) -> _Sheet | None:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    if not sheet.start:
        return None

    def rows() -> Iterator[Sequence[object]]:
        # Rows come from the top of the sheet, but from its first column in use.
        return islice(sheet.iter_rows(), sheet.start[0] if sheet.start else 0, None)

    head = [list(map(_text, row)) for row in islice(rows(), ROWS)]
    if (found := find_layout(head, params)) is None:
        return None

    def sample(column: int) -> Column:
        return pa.array([row[column] for row in head[found.first :]], pa.string())

    def read(columns: list[int]) -> Iterator[list[Column]]:
        data = islice(rows(), found.first, None)
        while batch := list(islice(data, _BATCH)):
            cells = [pa.array([_text(row[i]) for row in batch], pa.string()) for i in columns]
            meter.unpack(sum(column.nbytes for column in cells), name)
            yield cells

    table = Table(f"{name}, sheet {title}", found.columns, sample, read)
    return _Sheet(title, sheet.height, found, table)


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
