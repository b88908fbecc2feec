"""The cells into which a feature's values are divided, as in one side of a table of points."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats

Cells = NDArray[np.intp]
MISSING = 0
"""The cell of the missing values on every axis. It also takes categories that are new."""


@dataclass(frozen=True, eq=False)
class Ranges:
    """A number's cells: the missing values, and then ascending ranges."""

    feature: int
    cuts: Floats
    """The upper limit of each range but the last. A value at the limit belongs to the range."""

    def __len__(self) -> int:
        return len(self.cuts) + 2

    def cells_of(self, values: Floats) -> Cells:
        return np.where(np.isnan(values), MISSING, 1 + self.cuts.searchsorted(values))

    def examples(self) -> Floats:
        """Return one value from each cell."""
        return np.r_[np.nan, self.cuts, np.inf]

    def merged(self, new_cells: Cells) -> Ranges:
        """Return the axis on which each cell has become its new cell. Only neighbours may merge."""
        return replace(self, cuts=self.cuts[new_cells[1:-1] != new_cells[2:]])


@dataclass(frozen=True, eq=False)
class Groups:
    """A categorical feature's cells: the missing values, and then groups of categories."""

    feature: int
    cells: Cells
    """The cell of each category's code."""

    def __len__(self) -> int:
        return int(self.cells.max(initial=MISSING)) + 1

    def cells_of(self, codes: Floats) -> Cells:
        """Return the cells of these codes, among which a missing value is -1."""
        return np.r_[MISSING, self.cells][codes.astype(np.intp) + 1]

    def examples(self) -> Floats:
        """Return one code from each cell."""
        return np.r_[-1.0, np.unique(self.cells, return_index=True)[1]]

    def merged(self, new_cells: Cells) -> Groups:
        """Return the axis on which each cell has become its new cell."""
        return replace(self, cells=new_cells[self.cells])


Axis = Ranges | Groups
