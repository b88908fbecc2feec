"""Finding the table among a file's rows: its header, and its data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from woodlot.data.reading.stored import ScratchFile, as_series
from woodlot.data.schema import Schema
from woodlot.io.tables.cells.cell_text import LOOKS_LIKE_VALUE, is_blank
from woodlot.io.tables.errors import Fix, TableError, warn
from woodlot.io.tables.formats.large_text import LargeText, bytes_at
from woodlot.io.tables.grid import CellGrid, fold
from woodlot.io.tables.layout.stray_rows import check_stray_rows
from woodlot.io.tables.read_options import ReadOptions
from woodlot.io.tables.records import Records

_TOP_ROWS = 100


def lay_out(records: Records, options: ReadOptions, schema: Schema | None) -> CellGrid:
    """Find the table among the records. The names in a model's `schema` help find the header."""
    if options.skip_lines:
        records = records[~np.isin(records.lines, list(options.skip_lines))]
    is_empty = records.are_empty()
    if is_empty.all():
        raise TableError(f"{records.source} is empty.")
    filled = records[~is_empty] if is_empty.any() else records
    line = _find_header(filled, schema) if options.header_line is None else options.header_line
    header = _read_header(filled, line)
    body = filled[np.count_nonzero(filled.lines <= line) : -1 if options.totals_row else None]
    if not len(body):
        raise TableError(f"{records.source} has a header but no rows.")
    breaks = records[is_empty & (records.lines > line) & (records.lines < body.lines[-1])]
    if options.totals_row is not False and len(header) > 1 and len(breaks):
        _check_notes(body[body.lines > breaks.lines[-1]], len(body), options)
    header = header[: _checked_width(body, header, line, options)]
    if len(header) == 1:
        # In a table of one column, an empty line or "" is how a missing value is written.
        has_quote = bytes_at(records.data, records.starts) == ord('"')
        last = records.lines[is_empty & has_quote].max(initial=body.lines[-1])
        body = records[(records.lines > line) & (records.lines <= last)]

    names = [name or f"column_{position + 1}" for position, name in enumerate(header)]
    scratch = ScratchFile(len(names)) if isinstance(records.data, LargeText) else None
    columns = body.columns(len(names), options.decimal != ",", scratch)
    # An empty column without a name is left out, unless only positions tell the columns apart.
    if line or not schema:
        pairs = zip(header, columns, strict=True)
        is_kept = [name or not is_blank(as_series(cells)) for name, cells in pairs]
        names, columns = list(compress(names, is_kept)), list(compress(columns, is_kept))
    source, lines, unit = records.source, pl.Series(body.lines), records.unit
    separator = records.separator if unit == "line" else None
    split_as_text = partial(body.text_columns, len(header), scratch=scratch)
    grid = CellGrid(
        source, names, columns, lines, unit, separator, bool(line), split_as_text, scratch=scratch
    )

    top = body[:_TOP_ROWS].rows(len(header))
    if line and options.header_line is None and not _count_known(names, schema):
        _check_header_is_no_data(header, top, grid, line)
    check_stray_rows(grid, header, top[0], line, options)
    unnamed = set(names).difference(header, options.drop) if line and not schema else set()
    if "column_1" in unnamed and any(header) and _numbers_rows(grid.cells(0)):
        grid = replace(grid, has_row_numbers=True)
        unnamed.remove("column_1")
    for name in sorted(unnamed):
        fix = Fix("drop", [*options.drop, name], "if it only labels the rows")
        warn(f"{grid.source}: a column without a name is read as {name!r}.", fix)
    if schema and len(empty := breaks[breaks.widths > 1].lines):
        more = f", like {len(empty) - 1} more," if len(empty) > 1 else ""
        warn(f"{grid.source}, {grid.unit} {empty[0]} is empty and{more} is left out.")
    return grid


def _numbers_rows(cells: pl.Series) -> bool:
    """Tell whether each row has a different whole number, and those are not all years."""
    if not cells.dtype.is_integer() or cells.has_nulls() or cells.is_between(1800, 2100).all():
        return False
    return cells.n_unique() == len(cells) and (cells >= 0).all()


def _count_known(cells: Sequence[str], schema: Schema | None) -> int:
    return len(set(map(fold, cells)).intersection(map(fold, schema.names))) if schema else 0


def _count_values(cells: Sequence[str]) -> int:
    return int(pl.Series(cells, dtype=pl.String).str.contains(LOOKS_LIKE_VALUE).sum())


def _top_rows(records: Records) -> list[list[str]]:
    """Return the cells of the first rows. One very long line does not widen them all."""
    widths = records.widths[:_TOP_ROWS]
    usual = int(np.bincount(widths[widths > 1], minlength=1).argmax())
    return records[:_TOP_ROWS].rows(min(max(widths), 2 * usual + 16))


def _find_header(records: Records, schema: Schema | None) -> int:
    """Return the line with the most of a model's names, or else the first that is no title."""
    top, lines = _top_rows(records), records.lines[:_TOP_ROWS].tolist()
    n_known = [_count_known(cells, schema) for cells in top]
    if max(n_known):
        return lines[n_known.index(max(n_known))]
    if schema and schema.training_file and schema.training_file.width_without_header:
        return 0

    counts = [sum(map(bool, cells)) for cells in top]
    for row, cells in enumerate(top):
        after_break = row > 0 and lines[row] > lines[row - 1] + 1
        above = max(counts[:row], default=0)
        stands_out = 2 * above <= counts[row] or (after_break and above < counts[row])
        is_names = 2 * _count_values(cells) < counts[row]
        # A header is about as full as the fullest row; a title or a line of details is not.
        is_full = 3 * counts[row] > 2 * max(counts) or counts[row] + (not cells[0]) >= max(counts)
        if stands_out and is_names and is_full and not _recurs(cells, top[row + 1 :]):
            return lines[row]
    return lines[0]


def _recurs(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether most cells recur below in their columns, as categories do and names do not."""
    columns = zip(*below, strict=True)
    again = sum(bool(cell) and cell in column for cell, column in zip(cells, columns, strict=False))
    return 2 * again > sum(map(bool, cells))


def _read_header(records: Records, line: int) -> list[str]:
    if line == 0:
        return [""] * int(np.bincount(records.widths[:_TOP_ROWS]).argmax())
    header = records[records.lines == line]
    if not len(header):
        raise TableError(f"{records.source} has nothing on {records.unit} {line} to be its header.")
    return header.rows(header.widths[0])[0]


def _checked_width(body: Records, header: list[str], line: int, options: ReadOptions) -> int:
    """Return the number of columns, and refuse a row with too many cells or too few."""
    width, separator = len(header), body.separator
    n_named = max((at + 1 for at, name in enumerate(header) if name), default=width)
    is_long = body.widths > width
    if is_long.any():
        # Spare separators are harmless, unless a row with an empty last cell could be shifted.
        endings = (text[len(text.rstrip(f"{separator} ")) :] for text in body)
        n_filled = body.widths - [ending.count(separator) for ending in endings]
        if not ((n_filled < width) & ~is_long).any():
            is_long = n_filled > width
    is_ragged = is_long if options.fill_short_rows else is_long | (body.widths < n_named)
    if not is_ragged.any():
        return max(n_named, body.widths.max())
    ragged = body[is_ragged]
    fixes = [options.skipping(ragged.lines[:10], "to leave such rows out")]
    advice = f" A cell that holds {separator!r} needs quotes."
    if ragged.widths[0] < width:
        advice = ""
        fixes.append(Fix("fill_short_rows", True, "if its last cells are missing values"))
    if 2 * len(ragged) > len(body):
        fixes[0] = Fix("header_line", int(body.lines[0]), f"if line {line} is not the header")
        other = "," if separator == ";" else ";"
        fixes.append(Fix("separator", other, f"if {separator!r} is not the separator"))
    count = f"{ragged.widths[0]} cell{'s' if ragged.widths[0] > 1 else ''}"
    problem = f"line {ragged.lines[0]} has {count}, but the header has {width}"
    raise TableError(f"{body.source}, {problem}.{advice}", *fixes)


def _check_header_is_no_data(
    header: list[str], below: list[list[str]], grid: CellGrid, line: int
) -> None:
    """Refuse a header that has no name above any column of numbers or dates."""
    suspect = _recurs(header, below) and header not in below
    like_values = pl.Series(header).str.contains(LOOKS_LIKE_VALUE)
    for name, like_value, cells in zip(header, like_values, zip(*below, strict=True), strict=True):
        if name and 2 * _count_values(cells) > sum(map(bool, cells)):
            if not like_value and name.lower() not in ("na", "n/a", "nan", "?"):
                return
            suspect |= like_value
    if suspect:
        raise TableError(
            f"{grid.source}, {grid.unit} {line} looks like data, not like column names.",
            Fix("header_line", 0, "if the file has no header"),
            Fix("header_line", line, "if these are the names"),
        )


def _check_notes(tail: Records, n_rows: int, options: ReadOptions) -> None:
    """Refuse lone texts that an empty row sets apart from the end of a table of `n_rows`."""
    if len(tail) < min(n_rows, _TOP_ROWS) and all(
        sum(map(bool, cells)) == 1 and not _count_values(cells) for cells in _top_rows(tail)
    ):
        raise TableError(
            f"{tail.source}, {tail.unit} {tail.lines[0]} looks like a note under the table.",
            options.skipping(tail.lines),
            Fix("totals_row", False, "if it is data"),
        )
