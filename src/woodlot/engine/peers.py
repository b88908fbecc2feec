"""The seam: whatever is computed across rows passes here, where a cluster combines its parts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from woodlot import _core

Reduce = Callable[[Literal["sum", "max"], NDArray[np.int64]], NDArray[np.int64]]
"""Combines a flat array from each worker. It may overwrite the one that it is given."""


@dataclass(frozen=True)
class Peers:
    """The workers that hold a table between them, in the order of its rows.

    All make the same calls in the same order, and all get the same answers.
    """

    total_rows: int
    first_row: int = 0
    rank: int = 0
    size: int = 1
    reduce: Reduce = lambda operation, values: values

    @cached_property
    def core(self) -> _core.Peers:
        return _core.Peers(self.rank, self.size, self.first_row, self.total_rows, self.reduce)

    def sum(self, counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Wraps round, as integers of 64 bits do."""
        return self.reduce("sum", counts.ravel()).reshape(counts.shape) if counts.size else counts

    def stack(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each worker's values, of 64 bits and one shape, as a row."""
        rows = np.zeros((self.size, *values.shape), np.int64)
        rows[self.rank] = values.view(np.int64)
        return self.sum(rows).view(values.dtype)

    def max(self, value: float) -> float:
        return float(self.stack(np.array([value], np.float64)).max())

    def concatenate(self, values: NDArray[Any]) -> NDArray[Any]:
        """All the workers' values, of 64 bits, end to end."""
        if self.size == 1:
            return values
        lengths = self.stack(np.array([len(values)], np.int64)).ravel()
        whole = np.zeros((lengths.sum(), *values.shape[1:]), np.int64)
        whole[lengths[: self.rank].sum() :][: len(values)] = values.view(np.int64)
        return self.sum(whole).view(values.dtype)
