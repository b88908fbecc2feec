"""Noticing rows that are no data: a second or repeated header, a rule, totals or a note."""

import math

import polars as pl

from woodlot.data.reading.stored import Frame, as_series
from woodlot.io.tables.cells.cell_text import LOOKS_LIKE_VALUE, tidy, values_only
from woodlot.io.tables.errors import Fix, TableError, listed, quoted
from woodlot.io.tables.grid import CellGrid
from woodlot.io.tables.read_options import ReadOptions

_TOTAL = r"(?i)^(grand ?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean) ?(:|\(.*\))?$"
_SUBTOTAL = r"(?i)^sub[- ]?totals?\b"
_MOST_LONE_CELLS = 3
_ROWS_PER_LONE_CELL = 20
_IS_DATA = Fix("totals_row", False, "if it is data")


def check_stray_rows(
    grid: CellGrid, header: list[str], first: list[str], header_line: int, options: ReadOptions
) -> None:
    """Run the checks that need no parsed values. `first` is the first data row as written."""
    _check_repeated_header(grid, set(header), options)
    # A rule under the header, or a row of units that has none, would be all missing values.
    dashes = sorted(set(first).difference(["", *options.na_values]))
    if dashes and len(first) > 1 and not "".join(dashes).strip("-–—=:"):
        raise TableError(
            f"{grid.place(0)} holds only dashes.",
            options.skipping(grid.lines[:1], "for units or a rule"),
            Fix("na_values", [*options.na_values, *dashes], "if it is a row of missing values"),
        )
    for row in (len(grid.lines) - 1, 0):
        cells = pl.concat([column.slice(row, 1).cast(pl.String) for column in grid.columns])
        cells = values_only(tidy(cells, options.na_values))
        if cells.str.contains(LOOKS_LIKE_VALUE).any():
            if options.totals_row is not False and len(grid.lines) > 2:
                _check_totals_label(grid, row, cells, options)
        elif row and cells.count() == len(cells) > 2:
            continue  # A note does not fill a whole row.
        elif row and options.totals_row is not False and (why := _why_not_data(grid, cells)):
            problem = f"{grid.place(row)} looks like a note under the table: {why}."
            raise TableError(problem, options.skipping(grid.lines[row:]), _IS_DATA)
        elif not row and options.header_line is None and (why := _why_not_data(grid, cells)):
            raise TableError(
                f"{grid.place(0)} looks like a second header: {why}.",
                options.skipping(grid.lines[:1]),
                Fix("header_line", grid.lines[0], "if the names are there"),
                Fix("header_line", header_line, "if it is data"),
            )


def _check_repeated_header(grid: CellGrid, header: set[str], options: ReadOptions) -> None:
    """Refuse a row that repeats the header, as where files were joined end to end."""
    named = [pair for pair in zip(grid.names, grid.columns, strict=True) if pair[0] in header]
    if not named or any(cells.dtype != pl.String for _, cells in named):
        return
    rows = pl.int_range(len(grid.lines), eager=True)
    for name, cells in named:
        rows = rows.filter(as_series(cells).gather(rows).str.strip_chars(" \ufeff") == name)
        if not len(rows):
            return
    raise TableError(
        f"{grid.place(rows[0])} repeats the header.",
        options.skipping(grid.lines.gather(rows).head(20)),
        Fix("header_line", 0, "if the file has no header"),
    )


def _why_not_data(grid: CellGrid, row: pl.Series) -> str | None:
    """Say why a row of text is no data: none of its cells recurs, where others do. Or give None."""
    why = None
    for position in row.is_not_null().arg_true():
        cells = tidy(grid.cells(position).cast(pl.String)).drop_nulls()
        if (cells == row[position]).sum() > 1:
            return None
        if cells.is_unique().sum() <= min(_MOST_LONE_CELLS, len(cells) // _ROWS_PER_LONE_CELL):
            name = quoted(grid.names[position])
            why = why or f"no other row has {quoted(row[position])} in column {name}"
    return why


def _check_totals_label(grid: CellGrid, row: int, cells: pl.Series, options: ReadOptions) -> None:
    for position in cells.str.contains(_TOTAL).arg_true():
        if (tidy(grid.cells(position)) == cells[position]).sum() == 1:
            raise _totals_error(grid, [row], f"it says {cells[position]!r}", options)


def check_totals(grid: CellGrid, frame: Frame, options: ReadOptions) -> None:
    """Refuse subtotals among the parsed rows, or a last row that adds up the others."""
    if options.totals_row is False or grid.split_as_text is None:
        return
    n_filled, sums, is_long = 0, [], False
    for cells in frame:
        if cells.dtype == pl.String and len(rows := cells.str.contains(_SUBTOTAL).arg_true()):
            why = f"it says {quoted(cells[rows[0]])}"
            raise _totals_error(grid, rows.head(20).to_list(), why, options)
        n_filled += cells[-1] is not None
        if cells[-1] is not None and _ends_in_sum(cells):
            sums.append(cells.name)
            is_long |= bool((cells > 0).sum() >= 10 and (cells >= 0).all())
    # One sum may be chance, unless it is long or the rest of the row is all but empty.
    is_sparse = n_filled <= len(sums) + 1 and n_filled < frame.width
    if len(sums) > 1 or (sums and (is_sparse or is_long)):
        why = f"it holds the sum of {listed(sums)}"
        raise _totals_error(grid, [frame.height - 1], why, options)


def _ends_in_sum(cells: pl.Series) -> bool:
    if not cells.dtype.is_numeric() or cells[-1] == 0 or not math.isfinite(cells[-1]):
        return False
    # A last value that other rows have too, as among -1, 0 and 1, is their sum only by chance.
    if (above := cells.head(-1)).eq(cells[-1]).any():
        return False
    total = above.cast(pl.Float64).sum()
    return math.isclose(total, cells[-1], rel_tol=1e-6) and (above != 0).sum() >= 3


def _totals_error(grid: CellGrid, rows: list[int], why: str, options: ReadOptions) -> TableError:
    leave_out = Fix("totals_row", True, "to leave it out")
    if options.totals_row or rows != [len(grid.lines) - 1]:
        leave_out = options.skipping(grid.lines.gather(rows), "to leave such rows out")
    return TableError(f"{grid.place(rows[0])} looks like a totals row: {why}.", leave_out, _IS_DATA)
