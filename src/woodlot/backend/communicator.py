"""Whatever is computed across rows passes here, where a cluster combines its parts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot.arrays import Floats

Reduce = Callable[[Literal["sum", "max"], NDArray[np.int64]], NDArray[np.int64]]
"""A function that combines a flat array from each worker, and may overwrite its argument."""


@dataclass(frozen=True)
class Communicator:
    """The workers that hold a table between them, in the order of its rows.

    All workers make the same calls in the same order, and all get the same answers.
    """

    total_rows: int
    first_row: int = 0
    rank: int = 0
    size: int = 1
    reduce: Reduce = lambda operation, values: values

    @cached_property
    def core(self) -> _core.Communicator:
        return _core.Communicator(
            self.rank, self.size, self.first_row, self.total_rows, self.reduce
        )

    def sum(self, counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Add up the workers' counts. A sum that overflows 64 bits wraps round."""
        return self.reduce("sum", counts.ravel()).reshape(counts.shape) if counts.size else counts

    def exact_sums(
        self, values: Floats, bins: NDArray[np.int32] | None, n_bins: int, n_threads: int
    ) -> Floats:
        """Sum the values in each bin over all workers. The order of the rows does not matter."""
        return _core.exact_sums(values, bins, n_bins, self.core, n_threads)

    def counts(self, bins: NDArray[np.int32], n_bins: int, n_threads: int) -> NDArray[np.int64]:
        """Count the rows in each bin over all workers."""
        return _core.count_by_group(bins, n_bins, self.core, n_threads)

    def quantile(
        self, values: Floats, weights: Floats | None, alpha: float, n_threads: int
    ) -> float:
        return _core.quantile(values, weights, alpha, self.core, n_threads)

    def stack(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return a row for each worker's values, which must be of 64 bits and one shape."""
        rows = np.zeros((self.size, *values.shape), np.int64)
        rows[self.rank] = values.view(np.int64)
        return self.sum(rows).view(values.dtype)

    def count_before(self, count: int) -> int:
        """Add up the counts of the workers that come before this one."""
        return int(self.stack(np.array([count], np.int64))[: self.rank].sum())

    def max(self, value: float) -> float:
        return float(self.stack(np.array([value], np.float64)).max())

    def min(self, value: float) -> float:
        return -self.max(-value)

    def concatenate(self, values: NDArray[Any]) -> NDArray[Any]:
        """Join all the workers' numbers end to end."""
        if self.size == 1:
            return values
        wide = np.ascontiguousarray(values, f"{values.dtype.kind}8")
        lengths = self.stack(np.array([len(values)], np.int64)).ravel()
        whole = np.zeros((lengths.sum(), *values.shape[1:]), np.int64)
        whole[lengths[: self.rank].sum() :][: len(values)] = wide.view(np.int64)
        return self.sum(whole).view(wide.dtype).astype(values.dtype, copy=False)
