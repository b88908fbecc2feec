"""Keyed random numbers: each is a function of what it is for, never of the order of asking."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot import _core


class Purpose(IntEnum):
    TREES = 0
    FOLDS = 1
    CALIBRATION = 2
    TRIALS = 3
    CANDIDATES = 4
    PAIRS = 5


def key_for(seed: int, purpose: Purpose, number: int = 0) -> int:
    return _core.child_key(_core.child_key(_core.child_key(0, seed), purpose), number)


def draw_below(
    key: int, indices: NDArray[np.int64], bounds: NDArray[np.int64] | int
) -> NDArray[np.int64]:
    """Draw a whole number for each index, from 0 to just below its bound."""
    return (_core.child_keys(key, indices) >> np.uint64(1)).view(np.int64) % bounds


def sample_rows(size: int, total_rows: int, first_row: int, n_rows: int) -> NDArray[np.int64]:
    """Return one piece's rows of a sample that has a row from each of `size` even stretches."""
    if total_rows <= size:
        return np.arange(n_rows)
    starts = np.arange(size + 1) * total_rows // size
    rows = starts[:-1] + draw_below(0, np.arange(size), np.diff(starts)) - first_row
    return rows[(rows >= 0) & (rows < n_rows)]


def checksum(column: NDArray[Any], first_row: int, key: int) -> int:
    """Return a checksum of 64-bit numbers. Those of a column's pieces add up, modulo 2^64."""
    return _core.checksum(np.ascontiguousarray(column).view(np.uint64), first_row, key)
