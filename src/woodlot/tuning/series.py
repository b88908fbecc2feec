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
from woodlot.objectives.leaf_rows import group_quantiles

Codes = NDArray[np.intp]

_STEPS = 1000
"""Times count as the same if they round to the same of this many steps."""
_AMPLE_SHARE = 0.1
"""A share of a variance counts in full from here on, and in proportion below."""
_MOST_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Series:
    """The categories of a column, or of several together, taken as series."""

    codes: Codes
    strength: float
    """How far time is centred within these series, from 0 for not at all to 1."""
    merit: float
    """The strength times the share of the residuals' variance that the series' levels explain."""


def find_series(
    columns: Iterable[NDArray[Any]], times: Floats, residuals: Floats, weights: Floats
) -> list[Series]:
    """Return the ways to divide the rows into series that differ in level, the best last.

    Each step takes the column that best explains what earlier steps have left. It may be crossed
    with the previous one, as in "this product in that shop". The times have a mean of 0.
    """
    if not np.ptp(times):
        return []
    deviations = residuals - np.average(residuals, weights=weights)
    left = deviations - times * (weights * times * deviations).sum() / _squares(times, weights)
    unused = [_numbered(column) for column in columns]
    found: list[Series] = []
    while len(found) < _MOST_COLUMNS and _squares(left, weights):
        choices = []
        for position, codes in enumerate(unused):
            alone = _as_series(codes, times, left, weights)
            if alone.merit:
                choices.append((position, alone))
            if alone.merit and found:
                crossed = _numbered(codes * len(codes) + found[-1].codes)
                choices.append((position, _as_series(crossed, times, left, weights)))
        if not choices:
            break
        position, series = max(choices, key=lambda choice: choice[1].merit)
        found.append(series)
        del unused[position]
        left = left - _means(left, series.codes, weights)
    return found[::-1]


def _as_series(codes: Codes, times: Floats, residuals: Floats, weights: Floats) -> Series:
    """Measure how well these categories serve as series.

    Only levels that differ at the same time count. A column of periods, such as the year, has none.
    """
    n_series = codes.max() + 1
    if not 1 < n_series < len(codes):
        return Series(codes, 0.0, 0.0)
    moments = np.round((times - times.min()) / np.ptp(times) * _STEPS).astype(np.intp)
    differences = residuals - _means(residuals, moments, weights)
    levels = _means(differences, codes, weights)
    by_chance = _squares(differences - levels, weights) * n_series / (len(codes) - n_series)
    explained = max(0.0, _squares(levels, weights) - by_chance) / _squares(residuals, weights)
    # Short-lived categories show their own life cycles, and later rows will have new ones.
    spanned = _squares(times - _means(times, codes, weights), weights) / _squares(times, weights)
    strength = min(1.0, explained / _AMPLE_SHARE) * min(1.0, spanned / _AMPLE_SHARE)
    return Series(codes, strength, strength * explained)


def centred_within(columns: Sequence[Series], times: Floats, weights: Floats) -> Floats:
    """Subtract from each time the weighted mean time of its series, for each column in turn."""
    for series in columns:
        times = times - series.strength * _means(times, series.codes, weights)
    return times


def quantile_levels(
    columns: Sequence[Series], values: Floats, weights: Floats, alpha: float
) -> Floats:
    """Return each row's level, which is its series' quantile, for each column in turn."""
    levels = np.zeros(len(values))
    for series in reversed(columns):
        quantiles = group_quantiles(values - levels, series.codes, weights, alpha)
        levels += series.strength * quantiles[series.codes]
    return levels


def _numbered(labels: NDArray[Any]) -> Codes:
    return np.unique(labels, return_inverse=True)[1]


def _squares(values: Floats, weights: Floats) -> float:
    return float((weights * values**2).sum())


def _means(values: Floats, codes: Codes, weights: Floats) -> Floats:
    """Return, for each row, the weighted mean of the values that have its code."""
    totals = np.bincount(codes, weights)
    return (np.bincount(codes, weights * values) / np.where(totals > 0, totals, 1.0))[codes]
