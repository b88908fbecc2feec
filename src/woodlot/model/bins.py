"""The bins of one feature, and of many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats

MAX_BINS = 65_535
"""The most bins of a feature. With the bin for missing values, they fill 16 bits."""


@dataclass(frozen=True, slots=True, eq=False)
class Bins:
    """The bins of one feature. Bin 0 is for missing values, and a category's is its code plus 1."""

    bounds: Floats
    """The bins' values if each holds exactly one, or else the edges between them. They ascend."""
    exact: bool


@dataclass(frozen=True, eq=False)
class PackedBins(Sequence[Bins]):
    """The bins of many features, without an object for each."""

    bounds: Floats
    """All the features' bounds, one feature after another."""
    starts: NDArray[np.int64]
    """The position of each feature's first bound, and then the number of bounds."""
    exact: NDArray[np.bool_]

    @classmethod
    def of(cls, bins: Iterable[Bins]) -> Self:
        if isinstance(bins, cls):
            return bins
        listed = list(bins)
        return cls(
            np.concatenate([np.empty(0), *(each.bounds for each in listed)]),
            np.cumsum([0, *(len(each.bounds) for each in listed)], dtype=np.int64),
            np.array([each.exact for each in listed], bool),
        )

    def followed_by(self, others: Self) -> Self:
        return type(self)(
            np.concatenate([self.bounds, others.bounds]),
            np.concatenate([self.starts[:-1], len(self.bounds) + others.starts]),
            np.concatenate([self.exact, others.exact]),
        )

    def __len__(self) -> int:
        return len(self.exact)

    def __getitem__(self, position: Any) -> Any:
        j = range(len(self))[position]
        if isinstance(j, range):
            return tuple(self[i] for i in j)
        return Bins(self.bounds[self.starts[j] : self.starts[j + 1]], bool(self.exact[j]))
