"""The bins of one feature."""

from dataclasses import dataclass

from woodlot.arrays import Floats

MAX_BINS = 65_535
"""The most bins of a feature. With the bin for missing values, they fill 16 bits."""


@dataclass(frozen=True, slots=True, eq=False)
class Bins:
    """The bins of one feature. Bin 0 is for missing values, and a category's is its code plus 1."""

    bounds: Floats
    """The bins' values if each holds exactly one, or else the edges between them. They ascend."""
    exact: bool
