"""Telling whether a column merely numbers the rows of a table that was sorted by its target.

Such a column gives the target away in training and in every split of that table, and says nothing
about a new row. The rows are looked at in the column's order, so a later shuffle hides nothing.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_ROWS = 100_000
"""Of more rows than this, an evenly spaced sample decides."""
_LEAST_DENSITY = 0.25
"""The share of a table's row numbers that a training set cut from it may be expected to have."""
_FEWEST_CHANGES = 15
"""If the target would change less often than this in a random order, it may be sorted by chance."""
_MOST_BREAKS = 0.03
"""The share of changes that may go against the order, as where a few rows were added later."""


@dataclass(frozen=True, slots=True)
class RowTargets:
    """What `fit` knows of the profiled rows besides their features."""

    y: NDArray[Any]
    """Numbers, or positions among `classes`. There may be several columns."""
    classes: NDArray[Any] | None
    time_column: str | None
    """The column that `time=` names, which is never taken for a row number."""

    def at(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        """Return these rows' numbers as floats, or their labels as objects."""
        if self.classes is None:
            return self.y[rows].astype(np.float64, copy=False)
        return self.classes.astype(object)[self.y[rows]]


def thinned(values: NDArray[Any]) -> NDArray[Any]:
    """Return evenly spaced rows of an array, or all of them if they are few."""
    return values[:: math.ceil(len(values) / _MOST_ROWS) or 1]


def are_row_numbers(numbers: NDArray[Any], n_rows: int) -> bool:
    """Whether `n_rows` whole numbers, of which these are an ascending sample, leave few gaps."""
    return n_rows >= _LEAST_DENSITY * (float(numbers[-1]) - float(numbers[0]))


def is_sorted(targets: NDArray[Any]) -> bool:
    """Whether any column of targets, as `RowTargets.at` gives them, ascends or descends."""
    return any(map(_is_column_sorted, np.atleast_2d(targets.T)))


def _is_column_sorted(y: NDArray[Any]) -> bool:
    are_labels = y.dtype == object
    if are_labels:
        codes = {label: code for code, label in enumerate(dict.fromkeys(y.tolist()))}
        y = np.array([codes[label] for label in y.tolist()])
    counts, steps = np.unique(y, return_counts=True)[1], np.diff(y)
    n_changes = np.count_nonzero(steps)
    n_by_chance = len(y) - (counts**2).sum() / len(y)
    if n_by_chance < _FEWEST_CHANGES:
        return False
    if are_labels:
        # Labels have no order of their own, so each need only fill one stretch of rows.
        n_breaks = n_changes - (len(counts) - 1)
        return bool(n_changes < n_by_chance / 2 and n_breaks <= _MOST_BREAKS * n_by_chance)
    n_rises = np.count_nonzero(steps > 0)
    return bool(min(n_rises, n_changes - n_rises) <= _MOST_BREAKS * n_changes)
