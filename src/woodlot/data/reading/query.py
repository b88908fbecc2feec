"""A polars LazyFrame, read in pieces."""

import zlib
from collections.abc import Iterator

import polars as pl

from woodlot.data.reading.stored import StoredFrame, rows_per_piece


class RowsChangedError(Exception):
    """A query gave other rows than before, or gave them in another order."""


class Query:
    """A LazyFrame whose query runs once for each pass, and is checked to give the same rows."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self._frame, self.schema = frame, frame.collect_schema()
        self._piece_rows = rows_per_piece(len(self.schema))
        self._n_rows: int = frame.select(pl.len()).collect(engine="streaming").item()
        self.n_pieces = len(range(0, self._n_rows, self._piece_rows))
        self._checksums: dict[int, int] = {}

    def pieces(self) -> Iterator[pl.DataFrame]:
        """Yield `n_pieces` pieces, or raise `RowsChangedError` in place of one that differs."""
        batches = self._batches()
        for number in range(self.n_pieces):
            piece, is_last = next(batches, None), number == self.n_pieces - 1
            if piece is None or (is_last and next(batches, None) is not None):
                raise RowsChangedError
            checksum = zlib.crc32(piece.hash_rows().to_numpy().data)
            if self._checksums.setdefault(number, checksum) != checksum:
                raise RowsChangedError
            yield piece

    def stored(self) -> StoredFrame:
        """Run the query once more, and keep those rows in a temporary file."""
        return StoredFrame.of(self._batches(), len(self.schema))

    def _batches(self) -> Iterator[pl.DataFrame]:
        return iter(self._frame.collect_batches(chunk_size=self._piece_rows, engine="streaming"))
