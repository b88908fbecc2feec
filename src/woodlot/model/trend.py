"""A straight line in time, which a boosted model adds to its raw scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from woodlot.arrays import Floats

TIME_KINDS = "number", "datetime", "time", "duration"
"""The kinds of column that a trend can follow."""


@dataclass(frozen=True, eq=False)
class Trend:
    """A line for each raw score: its level, plus its slope times the time since the origin.

    Times are the numbers of one column, in which a date is in microseconds. A time that is missing
    or infinite counts as the origin.
    """

    column: int
    origin: float
    """The mean time of the training rows."""
    levels: Floats
    slopes: Floats
    gain_share: float = 0.0
    """The line's share of the fall in the training loss. The trees have the rest."""

    def at(self, times: Floats) -> Floats:
        """Return the line's values, by row and raw score."""
        elapsed = np.where(np.isfinite(times), times - self.origin, 0.0)
        return self.levels + elapsed[:, None] * self.slopes

    @staticmethod
    def mean(trends: Sequence[Trend]) -> Trend:
        """Return the mean of some fold models' lines, which have the same origin."""
        levels, slopes = np.mean([(trend.levels, trend.slopes) for trend in trends], axis=0)
        return replace(trends[0], levels=levels, slopes=slopes)
