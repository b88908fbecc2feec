"""What a model remembers of its training columns, so that it can notice when they change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats


@dataclass(frozen=True, slots=True, eq=False)
class ColumnSummary:
    """A coarse histogram of one column. It says nothing of which values share a row."""

    column: int
    n_rows: int
    """The number of rows that were counted, which may be a sample."""
    n_missing: int
    """The rows with a missing value, or with a text that has no known term."""
    n_unusual: int
    """At most about this many of as many new rows should hold something that training did not.

    That is a number outside the range, a new category, or a text of new words alone.
    """
    keys: Floats
    """In ascending order, the codes of common categories, common terms, or the ends of ranges.

    The first range holds no row, so the first and the last end enclose the training's numbers.
    """
    counts: NDArray[np.int64]
    """The rows with each category or term, or above the previous end and up to each end."""

    @property
    def n_present(self) -> int:
        return self.n_rows - self.n_missing
