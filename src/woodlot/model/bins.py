"""The bins of one feature."""

from __future__ import annotations

from dataclasses import dataclass

from woodlot.arrays import Floats

MAX_BINS = 65_535
"""With the missing values' bin, as many as 16 bits can number."""


@dataclass(frozen=True, slots=True, eq=False)
class Bins:
    """Bin 0 holds the missing values. Categories need no bounds: each has its code plus one."""

    bounds: Floats
    """Ascending: each bin's only value if they are exact, and otherwise the edges between them."""
    exact: bool
