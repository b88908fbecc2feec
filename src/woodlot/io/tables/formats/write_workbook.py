"""Writing a table as an xlsx sheet. Each cell is stored with its type, so no text is a formula."""

import io
import math
import tempfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any

import polars as pl

from woodlot.io.tables.errors import quoted

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_DAY, _CLOCK = "yyyy-mm-dd", "hh:mm:ss"
_FORMATS = {date: _DAY, datetime: f"{_DAY} {_CLOCK}", time: _CLOCK, timedelta: "[h]:mm:ss"}


def write_workbook(frame: pl.DataFrame, file: IO[bytes]) -> None:
    import xlsxwriter

    _check(frame)
    # The archive is made in memory, because XlsxWriter leaves a file open if writing to it fails.
    packed = io.BytesIO()
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder})
            book.use_zip64()
            _write_sheet(frame, book)
            book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    file.write(packed.getbuffer())


def _write_sheet(frame: pl.DataFrame, book: Any) -> None:
    sheet = book.add_worksheet()
    formats = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
    sheet.freeze_panes(1, 0)
    for column, cells in enumerate(frame):
        width = 19 if cells.dtype == pl.Datetime else 11
        sheet.set_column(column, column, min(max(len(cells.name) + 1, width), 40))
        _write_cell(sheet, 0, column, cells.name, formats)
    for row, values in enumerate(frame.iter_rows(), start=1):
        for column, value in enumerate(values):
            if value is not None and value == value:
                _write_cell(sheet, row, column, value, formats)


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[type, Any]) -> None:
    # A sheet has no time zones, and no true dates before March 1900.
    is_storable = not getattr(value, "tzinfo", None) and getattr(value, "year", 1901) > 1900
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float | Decimal) and _is_storable_number(value):
        sheet.write_number(row, column, float(value))
    elif isinstance(value, timedelta):
        sheet.write_number(row, column, value / timedelta(days=1), formats[timedelta])
    elif type(value) in formats and is_storable:
        sheet.write_datetime(row, column, value, formats[type(value)])
    elif (text := str(value)).startswith("<r>") and text.endswith("</r>"):
        # In one piece, XlsxWriter would copy this into the sheet as its own markup.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)


def _is_storable_number(number: float | Decimal) -> bool:
    """Tell whether a sheet can hold a number. It keeps 15 digits of an integer or a decimal."""
    is_float = isinstance(number, float)
    return math.isfinite(number) if is_float else len(Decimal(number).as_tuple().digits) <= 15


def _check(frame: pl.DataFrame) -> None:
    if frame.height > MAX_ROWS or frame.width > MAX_COLUMNS:
        raise ValueError(
            f"The table has {frame.height:,} rows and {frame.width:,} columns, but a sheet holds "
            f"{MAX_ROWS:,} and {MAX_COLUMNS:,}. Write CSV or Parquet."
        )
    for cells in frame.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)):
        # A sheet counts UTF-16 units, of which an emoji takes two.
        n_units = cells.str.len_chars() + cells.str.count_matches(r"[\U00010000-\U0010ffff]")
        if (n_units > MAX_CHARACTERS).any():
            problem = f"a text of more than a sheet's {MAX_CHARACTERS:,} characters"
            raise ValueError(f"Column {quoted(cells.name)} holds {problem}. Write Parquet.")
