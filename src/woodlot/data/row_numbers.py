"""A column that numbers the rows of a table that was sorted by its target.

Such a column gives the target away in every random split of that table, and says nothing about a
new row. The model learns from it as from any other, but refuses a row from beyond the table.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.column import Column
from woodlot.data.column_names import names_a_time, names_an_identifier
from woodlot.data.warning import warn

_MOST_ROWS = 100_000
"""The most rows that are examined. A longer table is sampled at even steps."""
_WIDEST_STEP = 4
"""The widest average step between row numbers, as when a quarter of a table is for training."""
_MARGIN_IN_STEPS = 25
"""A random split leaves a row this many average steps beyond training with a chance of e⁻²⁵."""
_FEWEST_CHANGES = 15
"""A target that would change less often than this in a random order may be sorted by chance."""
_MOST_BREAKS = 0.03
"""The share of changes that may go against the order, as where a few rows were added later."""


def thinned(values: NDArray[Any]) -> NDArray[Any]:
    """Return evenly spaced rows of an array from its first to its last, or all if they are few."""
    if len(values) <= _MOST_ROWS:
        return values
    return values[np.linspace(0, len(values) - 1, _MOST_ROWS).astype(np.intp)]


def row_range(name: str, numbers: NDArray[Any], y: NDArray[Any], n_rows: int) -> tuple[int, ...]:
    """Warn if these ascending numbers sort their targets, and return the column's `row_range`."""
    lowest, highest, is_named = int(numbers[0]), int(numbers[-1]), names_an_identifier(name)
    if names_a_time(name) or not (is_named or highest - lowest <= _WIDEST_STEP * n_rows):
        return ()
    if not any(map(_is_sorted, np.atleast_2d(thinned(y).T))):
        return ()
    warn(
        f"Column {name!r} gives the target away: it has a different whole number in every row, and "
        "the target is sorted by it. If it only numbers the rows, drop it."
    )
    if not is_named:
        # It may be a real measurement that decides the class, or a counter with a trend over time.
        return ()
    return lowest, highest, _MARGIN_IN_STEPS * (highest - lowest) // (n_rows - 1)


def refuse_new_rows(column: Column, values: NDArray[Any]) -> None:
    """Refuse a value that lies outside the column's `row_range` by more than its margin."""
    lowest, highest, margin = column.row_range
    is_new = (values < float(lowest) - margin) | (values > float(highest) + margin)
    if is_new.any():
        raise ValueError(
            f"Column {column.name!r} holds {values[is_new][0]:.16g}, far outside the row numbers "
            f"{lowest} to {highest} that gave the target away in training, so a prediction would "
            "be meaningless. Fit again without the column. If it is a real measurement or counts "
            "time, clip it to that range."
        )


def _is_sorted(y: NDArray[Any]) -> bool:
    """Tell whether numbers ascend or descend, or each label (an object) fills one run of rows."""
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
        n_breaks = n_changes - (len(counts) - 1)
        return bool(n_changes < n_by_chance / 2 and n_breaks <= _MOST_BREAKS * n_by_chance)
    n_rises = np.count_nonzero(steps > 0)
    return bool(min(n_rises, n_changes - n_rises) <= _MOST_BREAKS * n_changes)
