"""Finding the series of a table, so that a trend's slope can be measured within them.

A small series that begins late lowers the mean target, although nothing has fallen. So time is
counted from each series' own mean time, as in a regression with fixed effects.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats

Codes = NDArray[np.intp]

_STEPS = 500
"""Times count as the same if they round to the same of this many steps on each side of 0."""
_AMPLE_SHARE = 0.1
"""A share of a variance counts in full from here on, and in proportion below."""
_MOST_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Series:
    """The categories of one column, taken as series."""

    codes: Codes
    strength: float
    """How far time is centred within these series, from 0 for not at all to 1."""


def find_series(
    columns: Iterable[NDArray[Any]], times: Floats, residuals: Floats, weights: Floats
) -> list[Series]:
    """Return the columns whose categories differ most in level at the same time, the best last.

    A column of periods, such as the year, has no such differences. The times are from -1 to 1.
    """

    def squares(values: Floats) -> float:
        return float((weights * values**2).sum())

    everything = np.zeros(len(times), np.intp)
    elapsed, deviations = (v - _means(v, everything, weights) for v in (times, residuals))
    if not squares(elapsed):
        return []
    slope = (weights * elapsed * deviations).sum() / squares(elapsed)
    around_line = deviations - slope * elapsed
    if not squares(around_line):
        return []
    moments = np.round((times + 1) * _STEPS).astype(np.intp)
    differences = around_line - _means(around_line, moments, weights)

    found = []
    for column in columns:
        categories, codes = np.unique(column, return_inverse=True)
        if not 1 < len(categories) < len(codes):
            continue
        levels = _means(differences, codes, weights)
        by_chance = squares(differences - levels) * len(categories) / (len(codes) - len(categories))
        explained = (squares(levels) - by_chance) / squares(around_line)
        # Categories that each last only a moment cannot show a slope.
        spanned = squares(times - _means(times, codes, weights)) / squares(elapsed)
        strength = min(1.0, explained / _AMPLE_SHARE) * min(1.0, spanned / _AMPLE_SHARE)
        if strength > 0:
            found.append((strength * explained, Series(codes, strength)))
    return [series for _, series in sorted(found, key=lambda pair: pair[0])[-_MOST_COLUMNS:]]


def centred_within(columns: Sequence[Series], times: Floats, weights: Floats) -> Floats:
    """Subtract from each time the weighted mean time of its series, for each column in turn."""
    for series in columns:
        times = times - series.strength * _means(times, series.codes, weights)
    return times


def _means(values: Floats, codes: Codes, weights: Floats) -> Floats:
    """Return, for each row, the weighted mean of the values that have its code."""
    totals = np.bincount(codes, weights)
    return (np.bincount(codes, weights * values) / np.where(totals > 0, totals, 1.0))[codes]
