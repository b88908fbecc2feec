"""Parquet, including what pandas stores there and polars has no type for."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from woodlot.data.reading.series import polars_period_starts
from woodlot.io.tables.cells.dates import on_local_clock, utc_offsets
from woodlot.io.tables.errors import TableError
from woodlot.io.tables.grid import CellGrid

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


@contextmanager
def accepting_any_zone() -> Iterator[None]:
    """Let polars open a file with a time zone such as +05:30, at which it otherwise panics."""
    was_set = _ANY_ZONE in os.environ
    os.environ.setdefault(_ANY_ZONE, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(_ANY_ZONE, None)


def read_parquet(data: bytes, source: str) -> CellGrid:
    try:
        with accepting_any_zone():
            # pandas stores an unnamed index under such a name. It is no column of the user's.
            frame = pl.read_parquet(data).drop(pl.selectors.matches(r"^__index_level_\d+__$"))
            columns = [_with_known_type(cells) for cells in frame]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise TableError(f"{source} cannot be read as Parquet: {reason}.") from None
    if frame.is_empty():
        raise TableError(f"{source} has no rows.")
    lines = pl.int_range(1, frame.height + 1, eager=True)
    return CellGrid(source, frame.columns, columns, lines, "row", is_typed=True)


def _with_known_type(cells: pl.Series) -> pl.Series:
    if isinstance(dtype := cells.dtype, pl.Datetime) and re.match("[-+]", dtype.time_zone or ""):
        in_utc = cells.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
        return on_local_clock(in_utc, utc_offsets(pl.Series([dtype.time_zone])))
    starts = polars_period_starts(cells)
    return cells if starts is None else pl.Series(cells.name, starts)
