"""Parquet, including what pandas stores there and polars has no type for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from woodlot.data.reading.series import polars_period_starts
from woodlot.data.reading.stored import ScratchFile, StoredColumn
from woodlot.io.tables.cells.dates import on_local_clock, utc_offsets
from woodlot.io.tables.errors import TableError
from woodlot.io.tables.grid import CellGrid

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_PANDAS_INDEX = pl.selectors.matches(r"^__index_level_\d+__$")
"""pandas stores an unnamed index under such a name. It is no column of the user's."""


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
    with _reading(source):
        frame = pl.read_parquet(data).drop(_PANDAS_INDEX)
        columns = [_with_known_type(cells) for cells in frame]
    if frame.is_empty():
        raise TableError(f"{source} has no rows.")
    lines = pl.int_range(1, frame.height + 1, eager=True)
    return CellGrid(source, frame.columns, columns, lines, "row", is_typed=True)


class ParquetFile:
    """A store of columns that reads only the rows and the columns that are asked for."""

    def __init__(self, path: Path, source: str) -> None:
        self._path, self._source = path, source
        self._version = self._version_now()
        with _reading(source):
            self._scan = pl.scan_parquet(path.absolute(), glob=False).drop(_PANDAS_INDEX)
            self.names = self._scan.collect_schema().names()
            self.n_rows: int = self._scan.select(pl.len()).collect().item()

    def read(self, keys: Sequence[str], start: int, stop: int) -> list[pl.Series]:
        with _reading(self._source):
            frame = self._scan.select(pl.selectors.by_name(keys))[start:stop].collect()
            columns = [_with_known_type(cells) for cells in frame]
        self._check_unchanged()
        return columns

    def pieces(self, keys: Sequence[str], n_rows: int) -> Iterator[list[pl.Series]]:
        # One scan unpacks each row group once. Slices would unpack it for each piece in it.
        with _reading(self._source):
            scan = self._scan.select(pl.selectors.by_name(keys))
            batches = iter(scan.collect_batches(chunk_size=n_rows, engine="streaming"))
        for _ in range(0, self.n_rows, n_rows):
            with _reading(self._source):
                columns = [_with_known_type(cells) for cells in next(batches, ())]
            self._check_unchanged()
            yield columns

    def grid(self) -> CellGrid:
        lines = pl.int_range(1, self.n_rows + 1, dtype=pl.UInt32, eager=True)
        scratch = ScratchFile(len(self.names))
        # The grid checks the names first, since polars would take some for patterns.
        grid = CellGrid(self._source, self.names, [], lines, "row", is_typed=True, scratch=scratch)
        first_row = self.read(self.names, 0, 1)
        columns = [StoredColumn(self, c.name, c.name, c.dtype, self.n_rows) for c in first_row]
        return replace(grid, columns=columns)

    def _check_unchanged(self) -> None:
        if self._version_now() != self._version:
            raise TableError(f"{self._source} changed while it was being read.")

    def _version_now(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        with accepting_any_zone():
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise TableError(f"{source} cannot be read as Parquet: {reason}.") from None


def _with_known_type(cells: pl.Series) -> pl.Series:
    if isinstance(dtype := cells.dtype, pl.Datetime) and re.match("[-+]", dtype.time_zone or ""):
        in_utc = cells.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
        return on_local_clock(in_utc, utc_offsets(pl.Series([dtype.time_zone])))
    starts = polars_period_starts(cells)
    return cells if starts is None else pl.Series(cells.name, starts)
