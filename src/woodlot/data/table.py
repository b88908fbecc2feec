"""A user's table once the schema has turned every cell into a number."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.reading.cells import Coded
from woodlot.data.reading.sparse_column import SparseColumn
from woodlot.data.text.words import Words


# Nothing changes a table. It is not frozen because that would slow the prediction of one row.
@dataclass(slots=True)
class Table:
    """Encoded values, one column for each column of the schema, in the schema's order.

    `values` is a 2-D array, a tuple of 1-D arrays, or a SciPy CSC array of floats with sorted,
    unique int32 indices. Arrays are aligned and in native byte order, with any strides, and hold
    booleans, integers, float32 or float64. They may be the caller's own memory, so nothing writes
    to them. An "ignored" column may hold anything.

    A missing number is NaN. A categorical column holds codes, with -1 for a missing value. Dates,
    times and durations are float64 microseconds. A text column, in a tuple, is `Words`, and a
    sparse one is a `SparseColumn`.
    """

    values: Any
    n_rows: int
    rows: NDArray[np.int64] | None = None
    """The ascending positions in `values` that the table consists of; None for all of them."""
    offset: Floats | None = None
    """The offsets of the raw scores: a row for each of the `n_rows`, a column for each output."""
    texts: Mapping[int, Coded] = field(default_factory=dict)
    """The text columns as they were written, for display, with a row for each of `values`."""

    def take(self, rows: NDArray[np.int64]) -> Table:
        """Return the rows at these ascending positions, without copying any values."""
        return Table(
            self.values,
            len(rows),
            rows if self.rows is None else self.rows[rows],
            None if self.offset is None else self.offset[rows],
            self.texts,
        )

    def stored_numbers(self, column: int) -> NDArray[Any]:
        """Return a numeric column of `values`, without the cells that a sparse one leaves out."""
        if isinstance(self.values, tuple):
            numbers = self.values[column]
            return numbers.values if isinstance(numbers, SparseColumn) else numbers
        numbers = self.values[:, [column]]
        return numbers[:, 0] if isinstance(numbers, np.ndarray) else numbers.data

    def words(self, column: int) -> Words:
        """Return the terms of a text column, for the rows that the table consists of."""
        words: Words = self.values[column]
        return words if self.rows is None else words.take(self.rows)

    def all_words(self) -> dict[int, Words]:
        return {column: self.words(column) for column in self.texts}

    def text(self, column: int, row: int) -> str | None:
        """Return one cell of a text column, or None if it is missing."""
        cells = self.texts[column]
        code = cells.codes[row if self.rows is None else self.rows[row]]
        return None if code < 0 or cells.values[code] is None else str(cells.values[code])
