"""The rows of a text file or a sheet as CSV records, and the one way to split them into cells."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from woodlot.data.reading.stored import ScratchFile, StoredColumn
from woodlot.io.tables.cells.cell_text import tidy, values_only
from woodlot.io.tables.cells.numbers import nan_as_null
from woodlot.io.tables.formats.large_text import LargeText, Text, bytes_at
from woodlot.io.tables.formats.limits import check_memory

BLOCK_BYTES = 1 << 22
BLOCKS_STORED_TOGETHER = 8
SCAN_BYTES = 1 << 18
SAMPLE_ROWS = 1000
_WHOLE = r"^[-+]?(0|[1-9][0-9]{0,17})$"
_DOUBTFUL = r"^[-+]?([1-9][0-9]{0,2}\.[0-9]{3}|[0-9]+)$"
"""A number whose point may group thousands, or digits that may be a code."""


class _NumberType(NamedTuple):
    """The type as which polars can parse a column of plain numbers while it splits the records."""

    dtype: pl.DataType
    markers: frozenset[str] = frozenset()
    """The text that stands for a missing value in the column. There is at most one."""


_Types = Mapping[str, _NumberType]


@dataclass(frozen=True, slots=True)
class Records:
    """Rows of CSV text, in which quotes stand only round whole cells or doubled inside them."""

    source: str
    data: Text
    separator: str
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    """The position in `data` at which each row ends, after its line feed."""
    lines: NDArray[np.int32]
    """The line on which each row begins, from 1."""
    widths: NDArray[np.int32]
    """The number of cells in each row, which is counted because polars silently pads short rows."""
    unit: str = "line"
    """The word that messages use for one of `lines`: "line", or "row" in a sheet."""

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Records:
        starts, ends, lines = self.starts[rows], self.ends[rows], self.lines[rows]
        return replace(self, starts=starts, ends=ends, lines=lines, widths=self.widths[rows])

    def __iter__(self) -> Iterator[str]:
        """Yield the text of each row, without its line feed."""
        return (self.data[a : b - 1].decode() for a, b in zip(self.starts, self.ends, strict=True))

    def are_empty(self) -> NDArray[np.bool_]:
        """Mark the rows of only spaces, quotes and separators. Two bytes rule out most rows."""
        blank = f'{self.separator}" \t\n\u00a0'
        is_blank = np.isin(np.arange(256), list(blank.encode()))
        is_empty = is_blank[bytes_at(self.data, self.starts)]
        rows = np.flatnonzero(is_empty)
        second_places = np.minimum(self.starts[rows] + 1, self.ends[rows] - 1)
        is_empty[rows] = is_blank[bytes_at(self.data, second_places)]
        is_empty[is_empty] = [not text.strip(blank) for text in self[is_empty]]
        return is_empty

    def rows(self, width: int) -> list[list[str]]:
        """Return the first `width` cells of each row, tidied, with "" for an empty one."""
        cells = tidy(pl.concat(self.split(width).get_columns())).fill_null("").to_list()
        return [cells[row :: len(self)] for row in range(len(self))]

    def split(self, width: int, types: _Types | None = None) -> pl.DataFrame:
        """Split the rows into columns "0", "1" and so on, which are text unless in `types`."""
        types = types or {}
        schema: dict[str, pl.DataType] = {str(position): pl.String() for position in range(width)}
        return pl.read_csv(
            self._text(),
            has_header=False,
            skip_lines=1,
            separator=self.separator,
            schema=schema | {name: kind.dtype for name, kind in types.items()},
            null_values={name: cell for name, kind in types.items() for cell in kind.markers},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )

    def text_columns(
        self, width: int, names: list[str], scratch: ScratchFile | None = None
    ) -> Sequence[pl.Series | StoredColumn]:
        """Return the named columns as text. The others are held for only one block at a time."""
        frames = (block.split(width)[names] for block in self._cut(self._block_rows))
        if scratch is None:
            return pl.concat(frames).get_columns()
        return scratch.joined([list(map(scratch.write, frame)) for frame in frames])

    def columns(
        self, width: int, parse_numbers: bool, scratch: ScratchFile | None = None
    ) -> Sequence[pl.Series | StoredColumn]:
        """Return each column as text, or as plain numbers, which save memory and a second pass.

        The first rows propose each column's type. A block that does not fit corrects it, and the
        blocks that were split before the last correction are split again. With a `scratch` file,
        the columns are written there, a section of several blocks at a time.
        """
        types: _Types = _number_types(self[:SAMPLE_ROWS].split(width), {}) if parse_numbers else {}
        step, sections = self._block_rows, []
        if scratch is None:
            check_memory(len(self.data) + len(self) * (34 * width - 24 * len(types)), self.source)
            return self._split_blocks(width, types, step)[0]
        for section in self._cut(BLOCKS_STORED_TOGETHER * step):
            columns, types = section._split_blocks(width, types, step)
            sections.append((section, types, list(map(scratch.write, columns))))
        return scratch.joined(
            stored
            if old == types
            else [scratch.write(nan_as_null(cells)) for cells in section.split(width, types)]
            for section, old, stored in sections
        )

    def _split_blocks(self, width: int, types: _Types, step: int) -> tuple[list[pl.Series], _Types]:
        """Split blocks of `step` rows, and return the columns with their corrected types."""
        parts = []
        for block in self._cut(step):
            if (part := block._split_numbers(width, types)) is None:
                types = _number_types(block.split(width)[list(types)], types)
                part = block.split(width, types)
            parts.append((block, types, part))
        frames = (part if old == types else block.split(width, types) for block, old, part in parts)
        return [nan_as_null(cells) for cells in pl.concat(frames)], types

    def _split_numbers(self, width: int, types: _Types) -> pl.DataFrame | None:
        """Split the rows, or return None if a cell does not fit its type or is a code like 007."""
        try:
            part = self.split(width, types)
        except pl.exceptions.ComputeError:
            return None
        # polars drops leading zeros without a word, so all of them must be in columns of text.
        zero = rf'[\n\x{ord(self.separator):02x}][" ]?0[0-9]'
        n_zeros = pl.Series([self._text().decode()]).str.count_matches(zero).item() if types else 0
        texts = (cells for cells in part if cells.dtype == pl.String)
        n_kept = n_zeros and sum(("\n" + cells).str.count_matches(zero).sum() for cells in texts)
        return part if n_kept == n_zeros else None

    def _text(self) -> bytes:
        """Return the rows below an empty line, so that polars never takes them for compressed."""
        jumps = np.flatnonzero(self.starts[1:] != self.ends[:-1])
        runs = zip(self.starts[np.r_[0, jumps + 1]], self.ends[np.r_[jumps, -1]], strict=True)
        return b"".join([b"\n", *(self.data[start:end] for start, end in runs)])

    @property
    def _block_rows(self) -> int:
        return len(self) * BLOCK_BYTES // len(self.data) + 1

    def _cut(self, step: int) -> Iterator[Records]:
        return (self[start : start + step] for start in range(0, len(self), step))


def find_records(data: Text, source: str, separator: str, quote: int = ord('"')) -> Records | None:
    """Find the rows of text that ends in a line feed, or return None if a quote is misplaced."""
    if not isinstance(data, LargeText):
        check_memory(2 * len(data), source)
    n_quotes, n_lines, n_separators = 0, 0, 0
    size, n_rows = data.count(b"\n") + 1, 0
    edges, (lines, widths) = np.zeros(size, np.int64), np.ones((2, size), np.int32)
    is_edge = np.isin(np.arange(256), [ord(separator), ord("\n"), quote])
    for start in range(0, len(data), SCAN_BYTES):
        # A quote at either end of the block needs its neighbour.
        before = data[start - 1 : start] if start else b"\n"
        codes = np.frombuffer(before + data[start : start + SCAN_BYTES + 1], np.uint8)
        block = codes[1 : 1 + SCAN_BYTES]
        quotes, breaks = np.flatnonzero(block == quote), np.flatnonzero(block == ord("\n"))
        # An even number of quotes comes before an opening quote, and before all that is not quoted.
        is_even = np.arange(n_quotes, n_quotes + len(quotes) + 1) % 2 == 0
        if not is_edge[codes[1 + quotes + np.where(is_even[:-1], -1, 1)]].all():
            return None
        is_outside = np.repeat(is_even, np.diff(quotes, prepend=0, append=len(block)))
        is_separator = (block == ord(separator)) & is_outside
        rows = np.flatnonzero(is_outside[breaks])
        # The last count is of a row that ends in a later block.
        counts = np.add.reduceat(is_separator, np.r_[0, breaks[rows]], dtype=np.int32)
        counts[0] += n_separators
        first, n_rows = n_rows, n_rows + len(rows)
        edges[first + 1 : n_rows + 1] = start + breaks[rows] + 1
        lines[first + 1 : n_rows + 1] = n_lines + rows + 2
        widths[first:n_rows] += counts[:-1]
        n_quotes, n_lines, n_separators = n_quotes + len(quotes), n_lines + len(breaks), counts[-1]
    if n_quotes % 2:
        return None
    return Records(source, data, separator, edges[:-1], edges[1:], lines[:-1], widths[:-1])[:n_rows]


def _number_types(text: pl.DataFrame, known: _Types) -> dict[str, _NumberType]:
    """Find the columns of plain numbers, with types that also suit the rows that gave `known`."""
    cell = pl.all()
    is_number = cell.cast(pl.Float64, strict=False).is_not_nan().fill_null(False)
    summaries = (
        is_number.any(),
        (~is_number | cell.str.contains(_WHOLE)).all(),
        (is_number & ~cell.str.contains(_DOUBTFUL)).any(),
        cell.filter(~is_number & (cell != "")).unique().head(2).implode(),
    )
    types = {}
    rows = (text.select(summary).row(0) for summary in summaries) if text.width else ()
    for name, has_numbers, is_whole, is_float, others in zip(text.columns, *rows, strict=True):
        dtype, markers = known.get(name, _NumberType(pl.Int64()))
        markers = markers.union(others)
        is_plain = is_float or (is_whole and (has_numbers or name in known))
        if is_plain and len(markers) <= 1 and all(map(_is_missing, markers)):
            types[name] = _NumberType(pl.Float64() if is_float else dtype, markers)
    return types


@lru_cache
def _is_missing(cell: str) -> bool:
    return values_only(tidy(pl.Series([cell]))).item() is None
