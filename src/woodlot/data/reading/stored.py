"""A data frame that stays on disk, and is read one column or one piece of rows at a time."""

from __future__ import annotations

import io
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Protocol, overload

import polars as pl

PIECE_CELLS = 1 << 23
MOST_PIECE_ROWS = 1 << 18


def rows_per_piece(n_columns: int) -> int:
    return min(PIECE_CELLS // max(n_columns, 1) + 1, MOST_PIECE_ROWS)


class Store(Protocol):
    """A file that holds columns."""

    def read(self, keys: Sequence[Any], start: int, stop: int) -> list[pl.Series]:
        """Return a range of rows of the columns that have these keys."""

    def pieces(self, keys: Sequence[Any], n_rows: int) -> Iterator[list[pl.Series]]:
        """Yield those columns from start to end, `n_rows` at a time."""


@dataclass(frozen=True, slots=True, eq=False)
class StoredColumn:
    """A column in a store. It has those methods of a series that need not read all its rows."""

    store: Store
    key: Any
    name: str
    dtype: pl.DataType
    n_rows: int

    def alias(self, name: str) -> StoredColumn:
        return replace(self, name=name)

    def slice(self, offset: int, length: int) -> pl.Series:
        return self.store.read([self.key], offset, offset + length)[0].alias(self.name)


def as_series(cells: pl.Series | StoredColumn) -> pl.Series:
    """Return a whole column in memory."""
    return cells if isinstance(cells, pl.Series) else cells.slice(0, cells.n_rows)


class _Chunk(NamedTuple):
    """The place of some rows of one column in a scratch file."""

    offset: int
    n_bytes: int
    n_rows: int


class ScratchFile:
    """A temporary store for one table. It has no name, so even a killed process leaves nothing."""

    def __init__(self, n_columns: int) -> None:
        self.piece_rows = rows_per_piece(n_columns)
        self._file = temporary_file(self)

    def write(self, cells: pl.Series) -> StoredColumn:
        chunks = []
        with naming_temporary_folder():
            for part in cells.to_frame().iter_slices(self.piece_rows):
                offset = self._file.seek(0, io.SEEK_END)
                chunks.append(_Chunk(offset, self._file.write(part.serialize()), part.height))
            self._file.flush()
        return StoredColumn(self, chunks, cells.name, cells.dtype, len(cells))

    def read(self, keys: Sequence[Sequence[_Chunk]], start: int, stop: int) -> list[pl.Series]:
        return [pl.concat(self._parts(chunks, start, stop)) for chunks in keys]

    def pieces(self, keys: Sequence[Sequence[_Chunk]], n_rows: int) -> Iterator[list[pl.Series]]:
        starts = range(0, sum(chunk.n_rows for chunk in keys[0]), n_rows)
        return (self.read(keys, start, start + n_rows) for start in starts)

    def joined(self, parts: Iterable[Sequence[StoredColumn]]) -> list[StoredColumn]:
        """Put each of these parts' columns end to end. All must have been written here."""
        return [
            replace(
                column[0],
                key=[chunk for part in column for chunk in part.key],
                n_rows=sum(part.n_rows for part in column),
            )
            for column in zip(*parts, strict=True)
        ]

    def _parts(self, chunks: Sequence[_Chunk], start: int, stop: int) -> Iterator[pl.Series]:
        first = 0
        for offset, n_bytes, n_rows in chunks:
            if first < stop and start < first + n_rows:
                self._file.seek(offset)
                cells = pl.DataFrame.deserialize(io.BytesIO(self._file.read(n_bytes))).to_series()
                yield cells[max(start - first, 0) : stop - first]
            first += n_rows


@dataclass(frozen=True, eq=False)
class StoredFrame:
    """Stored columns, with some of a data frame's methods. Changed columns go to `scratch`."""

    stored: Sequence[StoredColumn]
    scratch: ScratchFile
    n_stored_rows: int
    is_kept: pl.Series | None = None
    """A mask of the stored rows that the frame consists of, or None for all of them."""

    @classmethod
    def of(cls, pieces: Iterable[pl.DataFrame], n_columns: int) -> StoredFrame:
        """Write these pieces to a scratch file. At least one of them must have rows."""
        scratch = ScratchFile(n_columns)
        columns = scratch.joined([list(map(scratch.write, piece)) for piece in pieces])
        return cls(columns, scratch, columns[0].n_rows)

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.stored})

    @property
    def width(self) -> int:
        return len(self.stored)

    @property
    def height(self) -> int:
        return self.n_stored_rows if self.is_kept is None else int(self.is_kept.sum())

    @property
    def n_pieces(self) -> int:
        return len(range(0, self.n_stored_rows, self.scratch.piece_rows))

    @overload
    def __getitem__(self, names: str) -> pl.Series: ...
    @overload
    def __getitem__(self, names: list[str]) -> pl.DataFrame: ...
    def __getitem__(self, names: str | list[str]) -> pl.Series | pl.DataFrame:
        if isinstance(names, list):
            return pl.DataFrame([self[name] for name in names])
        return self._whole({column.name: column for column in self.stored}[names])

    def __iter__(self) -> Iterator[pl.Series]:
        return map(self._whole, self.stored)

    def filter(self, is_kept: pl.Series) -> StoredFrame:
        if self.is_kept is not None:
            is_kept = self.is_kept.clone().scatter(self.is_kept.arg_true(), is_kept)
        return replace(self, is_kept=is_kept)

    def with_columns(self, columns: Iterable[pl.Series]) -> StoredFrame:
        by_name = {column.name: column for column in self.stored}
        for cells in columns:
            if self.is_kept is not None:
                # The rows that are left out get missing values.
                places = pl.when(self.is_kept).then(self.is_kept.cum_sum() - 1)
                cells = cells.gather(pl.select(places).to_series())
            by_name[cells.name] = self.scratch.write(cells)
        return replace(self, stored=list(by_name.values()))

    def pieces(self) -> Iterator[pl.DataFrame]:
        """Yield the rows in `n_pieces` pieces. Frames that share a scratch file are cut alike."""
        by_store: dict[Store, list[StoredColumn]] = defaultdict(list)
        for column in self.stored:
            by_store[column.store].append(column)
        step = self.scratch.piece_rows
        readers = [store.pieces([c.key for c in some], step) for store, some in by_store.items()]
        names = [column.name for some in by_store.values() for column in some]
        for start in range(0, self.n_stored_rows, step):
            found = dict(zip(names, chain.from_iterable(map(next, readers)), strict=True))
            frame = pl.DataFrame({column.name: found[column.name] for column in self.stored})
            if self.is_kept is not None:
                frame = frame.filter(self.is_kept[start : start + step])
            yield frame

    def _whole(self, column: StoredColumn) -> pl.Series:
        cells = as_series(column)
        return cells if self.is_kept is None else cells.filter(self.is_kept)


Frame = pl.DataFrame | StoredFrame


def pieces_of(frame: Frame) -> Iterator[pl.DataFrame]:
    return iter([frame]) if isinstance(frame, pl.DataFrame) else frame.pieces()


def collected(frame: Frame) -> pl.DataFrame:
    """Return a whole frame in memory."""
    return frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(list(frame))


def temporary_file(owner: object) -> io.BufferedRandom:
    """Open a temporary file, which is closed and deleted when nothing refers to its owner."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


@contextmanager
def naming_temporary_folder() -> Iterator[None]:
    """Say where a write failed, since the user did not choose that place."""
    try:
        yield
    except OSError as error:
        advice = "A large table is kept there while it is read. Set TMPDIR to another folder"
        raise OSError(error.errno, f"{error.strerror}. {advice}", tempfile.gettempdir()) from None
