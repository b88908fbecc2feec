"""One sheet of an xlsx workbook, as the text that a CSV copy of it would hold."""

import io
import re
import zipfile
import zlib
from dataclasses import replace

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from woodlot.data.schema import Schema
from woodlot.io.tables.errors import Fix, TableError, listed, quoted
from woodlot.io.tables.formats import limits
from woodlot.io.tables.formats.quotes import as_records
from woodlot.io.tables.grid import CellGrid, fold
from woodlot.io.tables.layout.header import lay_out
from woodlot.io.tables.read_options import ReadOptions

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')
# A formula whose result is empty text has the type "str".
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v>([^<]*)</v>)?</c>'
)
_SHEET_PART = r"xl/worksheets/[^/]+\.xml"
_MOST_NOTE_ROWS = 30


def read_sheet(data: bytes, source: str, options: ReadOptions, schema: Schema | None) -> CellGrid:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(part.file_size for part in archive.infolist())
        limits.check_unpacked(size, limits.MAX_WORKBOOK_BYTES, source)
        parts = (part for part in archive.namelist() if re.fullmatch(_SHEET_PART, part))
        formulas = {part: _check_sheet(archive, part, source) for part in parts}
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _choose_sheet(book, source, options.sheet)
    except (zipfile.BadZipFile, zlib.error, EOFError, CalamineError) as error:
        raise TableError(f"{source} cannot be read as an xlsx workbook: {error}.") from None
    if sheet.start is None:
        raise TableError(f"{source}: the sheet {quoted(sheet.name)} is empty.")
    decimal = options.decimal or "."
    rows = (",".join([_as_csv(cell, decimal) for cell in row]) + "\n" for row in sheet.to_python())
    records = as_records("".join(rows).encode(), source, ",", multiline=True)
    lines = np.arange(len(records), dtype=np.int32) + sheet.start[0] + 1
    grid = lay_out(replace(records, lines=lines, unit="row"), options, schema)

    # The programs that save no results number the parts in the order of the sheets.
    part = f"xl/worksheets/sheet{book.sheet_names.index(sheet.name) + 1}.xml"
    names = {int(cells.name): name for name, cells in zip(grid.names, grid.columns, strict=True)}
    needed = set(map(fold, schema.names if schema else grid.names)) - set(map(fold, options.drop))
    for letters, row in formulas.get(part, ()):
        name = names.get(_column_number(letters) - 1 - sheet.start[1])
        if name and fold(name) in needed and row in grid.lines:
            raise TableError(
                f"{source}: cell {letters.decode()}{row} has a formula that was saved without "
                "its result. Open the workbook in a spreadsheet program and save it again.",
                Fix("drop", [*options.drop, name], "to leave its column out"),
            )
    return grid


def _as_csv(value: object, decimal: str) -> str:
    """Write a stored value as a CSV cell. A sheet stores even whole numbers as floats."""
    if isinstance(value, float):
        value = repr(value).removesuffix(".0").replace(".", decimal)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return '"' + text.replace('"', '""') + '"' if text else ""


def _check_sheet(archive: zipfile.ZipFile, part: str, source: str) -> list[tuple[bytes, int]]:
    """Refuse a sheet that spans too many cells, and return where formulas have no results.

    The reader holds the whole rectangle that the values span. A sheet's note of it is often wrong.
    """
    n_rows, letters, formulas, rest = 0, {b"A"}, [], b""
    with archive.open(part) as file:
        while chunk := file.read(1 << 20):
            if cells := _FILLED_CELL.findall(rest + chunk):
                n_rows = max(n_rows, int(cells[-1][1]))
                letters.update(column for column, _ in cells)
            formulas += _FORMULA.findall(rest + chunk)
            rest = chunk[-200:]
    n_columns = max(map(_column_number, letters))
    advice = "Clear any cell far from the table, or save it as CSV."
    limits.check_cells(n_rows, n_columns, f"A sheet of {source}", advice)
    # XlsxWriter saves 0 for every result, and asks for the workbook to be calculated on opening.
    is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    blank = b"0" if is_stale and all(result == b"0" for *_, result in formulas) else b""
    return [(column, int(row)) for column, row, result in formulas if result == blank]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(book: CalamineWorkbook, source: str, wanted: str | None) -> CalamineSheet:
    """Return the sheet that is named, or else the only visible one that holds a table."""
    names = book.sheet_names
    if wanted is not None:
        if not (matches := [name for name in names if fold(name) == fold(wanted)]):
            raise TableError(f"{source} has no sheet {quoted(wanted)}. It has {listed(names)}.")
        return book.get_sheet_by_name(wanted if wanted in matches else matches[0])
    visible = [tab.name for tab in book.sheets_metadata if tab.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.start is not None]
    tables = [sheet for sheet in filled if not _is_note(sheet)] or filled
    if len(tables) > 1:
        raise TableError(
            f"{source} has several sheets: {listed([sheet.name for sheet in tables])}.",
            Fix("sheet", tables[0].name, "or another of them"),
        )
    return tables[0] if tables else book.get_sheet_by_index(0)


def _is_note(sheet: CalamineSheet) -> bool:
    """Tell whether the sheet has only one row, or a few lines of prose in one column."""
    if sheet.width > 1 or sheet.height > _MOST_NOTE_ROWS:
        return sheet.height == 1
    cells = [cell for (cell,) in sheet.to_python() if cell != ""]
    return len(cells) == 1 or 2 * sum(isinstance(c, str) and " " in c for c in cells) >= len(cells)
