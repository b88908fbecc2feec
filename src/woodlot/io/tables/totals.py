"""Noticing a totals row under a table, by its label or by its sums."""

from __future__ import annotations

import math

import polars as pl

from woodlot.io.tables.cells import LOOKS_LIKE_VALUE, tidy
from woodlot.io.tables.errors import Fix, TableError, listed
from woodlot.io.tables.grid import Grid

_TOTAL = r"(?i)^(grand ?|sub-?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean) ?:?$"


def check_totals_label(grid: Grid) -> None:
    last = tidy(pl.Series([cells[-1] for cells in grid.columns], dtype=pl.String))
    if len(grid.lines) < 3 or not last.str.contains(LOOKS_LIKE_VALUE).any():
        return
    for position in last.str.contains(_TOTAL).arg_true():
        if (tidy(grid.columns[position]) == last[position]).sum() == 1:
            raise _totals_error(grid, f"it says {last[position]!r}")


def check_totals_sums(grid: Grid, frame: pl.DataFrame) -> None:
    summed, n_others = [], 0
    for column in frame:
        if column[-1] is None:
            continue
        above = column.head(-1).cast(pl.Float64) if column.dtype.is_numeric() else None
        if (
            above is not None
            and column[-1] != 0
            and math.isfinite(column[-1])
            and math.isclose(above.sum(), column[-1], rel_tol=1e-6)
            and (above != 0).sum() >= 3
        ):
            summed.append(column.name)
        else:
            n_others += 1
    # One sum may be chance, unless the rest of the row is all but empty.
    is_sparse = n_others <= 1 and len(summed) + n_others < frame.width
    if len(summed) >= 2 or (summed and is_sparse):
        raise _totals_error(grid, f"it holds the sum of {listed(summed)}")


def _totals_error(grid: Grid, evidence: str) -> TableError:
    return TableError(
        f"{grid.place(-1)} looks like a totals row: {evidence}.",
        Fix("totals_row", True, "to leave it out"),
        Fix("totals_row", False, "if it is data"),
    )
